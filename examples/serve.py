"""Classifies pictures for many clients at once, over HTTP on loopback.

python examples/serve.py resnet50.onnx --pre imagenet --port 8000
curl --data-binary @photo.jpg localhost:8000
"""

import argparse
import json
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import whimbrel as wb

MOST_BYTES = 32 << 20


class Server(ThreadingHTTPServer):
    """Connections have a thread each, but the scheduler runs one picture on each processor."""

    request_queue_size = 128

    def __init__(self, port: int, model: wb.Model) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.model = model
        self.scheduler = wb.Scheduler(capacity=64)

    def classify(self, picture: bytes) -> tuple[HTTPStatus, dict[str, object]]:
        inputs = {self.model.inputs[0].name: picture}
        try:
            best = self.scheduler.submit(self.model, inputs, timeout=10).result()
        except TimeoutError:
            return HTTPStatus.SERVICE_UNAVAILABLE, {"error": "the server is too busy"}
        except wb.Error as error:
            return HTTPStatus.BAD_REQUEST, {"error": str(error)}
        return HTTPStatus.OK, {name: array.ravel().tolist() for name, array in best.items()}


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > MOST_BYTES:
            self.send_error(HTTPStatus.BAD_REQUEST, f"send a picture of up to {MOST_BYTES} bytes")
            return
        status, answer = self.server.classify(self.rfile.read(int(length)))
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a classifier that gives logits")
    parser.add_argument("--pre", default="imagenet", help="a preset or a chain")
    parser.add_argument("--port", type=int, default=8000, help="0 takes any that is free")
    arguments = parser.parse_args()

    model = wb.load(arguments.model, pre=arguments.pre, post="softmax | top_k 3", threads=1)
    with Server(arguments.port, model) as server:
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
