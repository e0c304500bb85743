"""A scripted OpenAI-compatible server on loopback."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, finish_reason="stop", logprobs=None, **message):
    if isinstance(content, dict):
        content = json.dumps(content)
    choice = {
        "message": {"role": "assistant", "content": content, **message},
        "finish_reason": finish_reason,
        "logprobs": logprobs,
    }
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    return 200, {"model": "served-model", "choices": [choice], "usage": usage}, {}


def verdict(word):
    return completion({"reason": f"It should {word}.", "verdict": word})


def failure(status, message, headers=None, **error):
    return status, {"error": {"message": message, **error}}, headers or {"retry-after-ms": "1"}


class Endpoint(ThreadingHTTPServer):
    """`answer` maps a request's body to (status, body, headers); `requests` keeps the bodies."""

    request_queue_size = 128

    def __init__(self, context=None):
        """With a TLS context, it is at https://localhost."""
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        if context:
            self.socket = context.wrap_socket(self.socket, True, do_handshake_on_connect=False)
            self.url = f"https://localhost:{self.server_port}/v1"
        self.requests = []
        self.headers = []
        self.paths = []
        self.closing = threading.Event()
        self.answer = lambda request: verdict("pass")

    def script(self, *answers):
        """Give these answers in turn, and the last one from then on."""
        queue = list(answers)
        self.answer = lambda request: queue.pop(0) if len(queue) > 1 else queue[0]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            super().handle()

    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        is_upload = "multipart" in self.headers.get("content-type", "")
        request = content if is_upload or not content else json.loads(content)
        self.server.paths.append(self.path)
        self.server.requests.append(request)
        self.server.headers.append(self.headers)
        status, body, headers = self.server.answer(request)
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "content-type": "application/json",
            "content-length": len(data),
            **headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_HEAD = do_DELETE = do_POST

    def log_message(self, *arguments):
        pass
