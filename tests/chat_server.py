"""A loopback server that speaks four providers' protocols. It shows plumbing, never behaviour.

Its replies fit the request's schema and depend on the prompt alone. It refuses what the provider
is documented or reported to refuse.
"""

import hashlib
import json
import random
import re
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WORDS = "this one looks like a warm and clever story that I would gladly see on a quiet evening"
AZURE_REFUSES = {
    "minLength",
    "maxLength",
    "pattern",
    "format",
    "minimum",
    "maximum",
    "multipleOf",
    "minItems",
    "maxItems",
}


def invent(schema, rng, name=""):
    if "enum" in schema or "const" in schema:
        return rng.choice(schema.get("enum") or [schema["const"]])
    # Where a provider takes no bounds, a model reads them in the description.
    words = re.findall(r"(\w+):? (\d+)", schema.get("description", ""))
    bounds = {key: int(value) for key, value in words} | schema
    match schema["type"].lower():
        case "object":
            return {key: invent(inner, rng, key) for key, inner in schema["properties"].items()}
        case "array":
            return [invent(schema["items"], rng) for _ in range(int(bounds.get("minItems", 1)))]
        case "boolean":
            return rng.random() < (0.23 if name == "leave" else 0.4)
        case "string":
            words = 45 if name == "taste" else 7 if bounds.get("maxLength", 60) < 100 else 25
            return " ".join(rng.choices(WORDS.split(), k=words))
    return rng.randint(int(bounds["minimum"]), int(bounds["maximum"]))


def nodes(schema):
    yield schema
    for inner in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        yield from nodes(inner)


class ChatServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.root}/v1"
        self.requests, self.headers, self.replies, self.tokens, self.delay = [], [], [], 0, 0
        self.in_flight = self.most_in_flight = 0
        self.lock = threading.Lock()
        self.fault = lambda prompt: None
        """Gives a status code, or one of garbage, invalid, cut, refuse, hang, trickle and drop."""
        self.usage = lambda read, written: (read, written)
        """What it reports of what a call used; None for no report."""
        self.reads_limits = ("max_completion_tokens",)
        """The names under which OpenAI's protocol takes a limit here."""
        self.reasoning = 0
        """Tokens that it spends before each reply, as far as the limit lets it."""
        self.refuses = ()
        """Parameters that it answers with 400."""
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def prompts(self):
        return [prompt_of(request) for request in self.requests]

    def stop(self):
        self.fault = lambda prompt: "drop"  # on connections that are still open
        self.shutdown()
        self.socket.close()


def prompt_of(request):
    if "contents" in request:
        return "\n".join(
            turn["parts"][0]["text"]
            for turn in [request["systemInstruction"], *request["contents"]]
        )
    system = [request["system"]] if "system" in request else []
    return "\n".join(system + [message["content"] for message in request["messages"]])


class Refused(Exception):
    pass


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server
        self.body = request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(request)
            server.headers.append({name.lower(): value for name, value in self.headers.items()})
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
            self.fault = fault = server.fault(prompt_of(request))
        time.sleep(1.5 if fault == "hang" else server.delay)
        with server.lock:
            server.in_flight -= 1
        providers = {
            ":generateContent": self.gemini,
            "/v1/messages": self.anthropic,
            "/api/chat": self.ollama,
        }
        provider = next(
            (answer for end, answer in providers.items() if end in self.path), self.openai
        )
        if fault in ("drop", "hang"):
            self.close_connection = True
        elif isinstance(fault, int):
            self.refuse(fault, f"No, {self.path} {list(self.headers.values())[::-1]}")
        else:
            try:
                self.send(200, provider(request))
            except Refused as reason:
                self.refuse(400, str(reason))

    def answer(self, schema, limit):
        """The text, whether it was cut off, and the usage to report."""
        server, prompt = self.server, prompt_of(self.body)
        text = json.dumps(invent(schema, random.Random(hashlib.sha256(prompt.encode()).digest())))
        text = {"garbage": "As an assistant, I", "invalid": '{"mood": 99}'}.get(self.fault, text)
        read, written = (
            (len(prompt) + len(json.dumps(schema))) // 4,
            len(text) // 4 + server.reasoning,
        )
        cut = limit is not None and written > limit
        if cut:
            text, written = text[: 4 * max(limit - server.reasoning, 0)], limit
        with server.lock:
            server.tokens += read + written
            server.replies.append((prompt, schema, text))
        return text, cut or self.fault == "cut", server.usage(read, written)

    def openai(self, request):
        tool = request.get("tools", [{}])[0].get("function")
        form = tool or request["response_format"]["json_schema"]
        schema = form["parameters" if tool else "schema"]
        for name in set(self.server.refuses) & set(request):
            raise Refused(f"Unsupported parameter: '{name}' is not supported with this model.")
        for node in nodes(schema) if form.get("strict") else ():
            if "type" not in node:
                raise Refused("Invalid schema: it must have a 'type' key.")
            if node["type"] == "object" and (
                node.get("additionalProperties") is not False
                or set(node["required"]) != set(node["properties"])
            ):
                raise Refused(
                    "Invalid schema: every property must be required, and no other allowed."
                )
            if "/openai/" in self.path and (keywords := AZURE_REFUSES & set(node)):
                raise Refused(f"Invalid schema: {keywords} is not permitted.")
        limit = next((request[name] for name in self.server.reads_limits if name in request), None)
        text, cut, usage = self.answer(schema, limit)
        message = {"role": "assistant", "content": text}
        if tool:
            call = {
                "id": "1",
                "type": "function",
                "function": {"name": tool["name"], "arguments": text},
            }
            message |= {"content": None, "tool_calls": [call]}
        if self.fault == "refuse":
            message |= {"content": None, "refusal": "I cannot help with that."}
        choice = {"index": 0, "message": message, "finish_reason": "length" if cut else "stop"}
        if request.get("logprobs"):
            rivals = [{"token": "yes", "logprob": -1.0}, {"token": "no", "logprob": -2.0}]
            tokens = [
                {"token": word, "logprob": -9.0, "top_logprobs": rivals} for word in text.split('"')
            ]
            choice["logprobs"] = {"content": tokens}
        used = usage and {
            "prompt_tokens": usage[0],
            "completion_tokens": usage[1],
            "total_tokens": sum(usage),
        }
        return {
            "id": "1",
            "object": "chat.completion",
            "created": 0,
            "model": "mock",
            "choices": [choice],
            "usage": used,
        }

    def gemini(self, request):
        settings, tools = request["generationConfig"], request.get("tools")
        schema = (
            tools[0]["functionDeclarations"][0]["parameters"]
            if tools
            else settings["responseJsonSchema"]
        )
        if tools and any(
            "enum" in node and node["type"].lower() != "string" for node in nodes(schema)
        ):
            raise Refused("enum: only allowed for STRING type")
        text, cut, (read, written) = self.answer(schema, settings["maxOutputTokens"])
        part = (
            {"functionCall": {"name": "reply", "args": json.loads(text)}}
            if tools
            else {"text": text}
        )
        return {
            "candidates": [
                {
                    "content": {"role": "model", "parts": [part]},
                    "finishReason": "MAX_TOKENS" if cut else "STOP",
                }
            ],
            "usageMetadata": {
                "promptTokenCount": read,
                "candidatesTokenCount": written,
                "totalTokenCount": read + written,
            },
        }

    def anthropic(self, request):
        tools = request.get("tools")
        schema = tools[0]["input_schema"] if tools else request["output_config"]["format"]["schema"]
        text, cut, (read, written) = self.answer(schema, request["max_tokens"])
        block = (
            {"type": "tool_use", "id": "1", "name": "reply", "input": json.loads(text)}
            if tools
            else {"type": "text", "text": text}
        )
        return {
            "id": "1", "type": "message", "role": "assistant", "model": "mock", "content": [block],
            "stop_reason": "max_tokens" if cut else "end_turn",
            "usage": {"input_tokens": read, "output_tokens": written},
        }  # fmt: skip

    def ollama(self, request):
        text, cut, (read, written) = self.answer(
            request["format"], request["options"]["num_predict"]
        )
        return {
            "model": "mock", "message": {"role": "assistant", "content": text}, "done": True,
            "done_reason": "length" if cut else "stop", "prompt_eval_count": read, "eval_count": written,
        }  # fmt: skip

    def refuse(self, status, message):
        error = {"message": message}
        if (
            ":generateContent" in self.path
        ):  # Gemini has no 401, and says in the body how long to wait
            details = {401: [{"reason": "API_KEY_INVALID"}], 429: [{"retryDelay": "1s"}]}.get(
                status, []
            )
            status = 400 if status == 401 else status
            self.send(
                status, {"error": error | {"code": status, "status": "X", "details": details}}
            )
        else:
            self.send(status, {"error": error}, "Retry-After: 1\r\n" * (status == 429))

    def send(self, status, body, headers=""):
        text = json.dumps(body).encode()
        head = f"HTTP/1.1 {status} X\r\nContent-Type: application/json\r\n{headers}Content-Length: {len(text)}"
        with suppress(ConnectionError):
            self.wfile.write(f"{head}\r\n\r\n".encode())
            for at in range(30) if self.fault == "trickle" else ():
                self.wfile.write(text[at : at + 1])
                time.sleep(0.1)
            self.wfile.write(text[30 * (self.fault == "trickle") :])
