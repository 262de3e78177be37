"""Tokens a page and calls a second, against the tests' stand-in server.

python -m benchmarks.llm DATA     # from the repository's root; needs `pip install "tokenizers<1"`
"""

import json
import multiprocessing
import os
import sys
import tempfile

from tokenizers import Tokenizer

import recsandbox
from tests.chat_server import ChatServer

DELAY, CONCURRENCY, FRAMING = 0.2, 64, 11


def serve(pipe):
    server = ChatServer()
    server.delay = DELAY
    pipe.send(server.url)
    pipe.recv()
    pipe.send(server.replies)


def main(data):
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    config = {
        "data": {"path": data},
        "agents": {"brain": "llm", "count": 1000, "knows": "train"},
        "recommenders": ["als"],
        "llm": {"model": "openai:mock", "base_url": ours.recv(), "concurrency": CONCURRENCY},
    }
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RECSANDBOX_CACHE"] = scratch
        result = recsandbox.run(config, f"{scratch}/run")
        pages, seconds = result.sessions.pages.sum(), result.manifest["seconds"]["Browsing als"]
    ours.send("done")
    replies, tokenizer = ours.recv(), Tokenizer.from_pretrained("openai-community/gpt2")
    texts = [
        prompt + json.dumps(schema, separators=(",", ":")) + reply
        for prompt, schema, reply in replies
        if "taste" not in schema["properties"]
    ]
    tokens = sum(len(tokenizer.encode(text).ids) + FRAMING for text in texts)
    ideal = len(replies) * DELAY / CONCURRENCY
    print(f"{tokens / pages:.0f} tokens a page, over {pages} pages")
    print(f"{len(replies)} calls in {seconds:.1f} s: {seconds / ideal:.2f}× the ideal")


if __name__ == "__main__":
    main(sys.argv[1])
