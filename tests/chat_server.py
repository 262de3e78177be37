"""A loopback server that speaks OpenAI's protocol. It shows plumbing, never behaviour.

Its replies fit the request's schema and depend on the prompt alone.
"""

import hashlib
import json
import random
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WORDS = "this one looks like a warm and clever story that I would gladly see on a quiet evening"


def invent(schema, rng, name=""):
    if "enum" in schema or "const" in schema:
        return rng.choice(schema.get("enum") or [schema["const"]])
    match schema["type"]:
        case "object":
            return {key: invent(inner, rng, key) for key, inner in schema["properties"].items()}
        case "array":
            return [invent(schema["items"], rng) for _ in range(schema.get("minItems", 1))]
        case "boolean":
            return rng.random() < (0.23 if name == "leave" else 0.4)
        case "string":
            words = 45 if name == "taste" else 7 if schema["maxLength"] < 100 else 25
            return " ".join(rng.choices(WORDS.split(), k=words))
    return rng.randint(schema["minimum"], schema["maximum"])


class ChatServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.replies, self.tokens, self.delay = [], [], 0, 0
        self.in_flight = self.most_in_flight = 0
        self.lock = threading.Lock()
        self.fault = lambda prompt: None
        """Gives a status code, or one of garbage, invalid, cut, refuse, hang and drop."""
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def prompts(self):
        return [prompt_of(request) for request in self.requests]

    def stop(self):
        self.fault = lambda prompt: "drop"  # on connections that are still open
        self.shutdown()
        self.socket.close()


def prompt_of(request):
    return "\n".join(message["content"] for message in request["messages"])


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(request)
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
            fault = server.fault(prompt_of(request))
        time.sleep(1.5 if fault == "hang" else server.delay)
        with server.lock:
            server.in_flight -= 1
        if fault in ("drop", "hang"):
            self.close_connection = True
        elif isinstance(fault, int):
            self.send(fault, {"error": {"message": f"No, {self.headers['Authorization']}"}})
        else:
            self.send(200, self.completion(request, fault))

    def completion(self, request, fault):
        tool = request.get("tools", [{}])[0].get("function")
        schema = tool["parameters"] if tool else request["response_format"]["json_schema"]["schema"]
        rng = random.Random(hashlib.sha256(prompt_of(request).encode()).digest())
        text = json.dumps(invent(schema, rng))
        text = {"garbage": "As an assistant, I", "invalid": '{"mood": 99}'}.get(fault, text)
        message = {"role": "assistant", "content": text}
        if tool:
            call = {
                "id": "1",
                "type": "function",
                "function": {"name": tool["name"], "arguments": text},
            }
            message |= {"content": None, "tool_calls": [call]}
        if fault == "refuse":
            message |= {"content": None, "refusal": "I cannot help with that."}
        choice = {
            "index": 0,
            "message": message,
            "finish_reason": "length" if fault == "cut" else "stop",
        }
        if request.get("logprobs"):
            rivals = [{"token": "yes", "logprob": -1.0}, {"token": "no", "logprob": -2.0}]
            tokens = [
                {"token": word, "logprob": -9.0, "top_logprobs": rivals} for word in text.split('"')
            ]
            choice["logprobs"] = {"content": tokens}
        read, written = (len(prompt_of(request)) + len(json.dumps(schema))) // 4, len(text) // 4
        with self.server.lock:
            self.server.tokens += read + written
            self.server.replies.append((prompt_of(request), schema, text))
        usage = {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
        }
        return {
            "id": "1",
            "object": "chat.completion",
            "created": 0,
            "model": "mock",
            "choices": [choice],
            "usage": usage,
        }

    def send(self, status, body):
        text = json.dumps(body).encode()
        wait = "Retry-After: 1\r\n" if status == 429 else ""
        head = f"HTTP/1.1 {status} X\r\nContent-Type: application/json\r\n{wait}Content-Length: {len(text)}"
        with suppress(ConnectionError):
            self.wfile.write(f"{head}\r\n\r\n".encode() + text)
