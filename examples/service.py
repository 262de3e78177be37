"""A recommender behind HTTP. Start it with `python examples/service.py 8000`, and add to a config:

- {name: live, use: http, url: "http://127.0.0.1:8000", send_train: true}
"""

import json
import sys
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice

counts = Counter()


def answer(request):
    if request["action"] == "recommend":
        order, pages = [item for item, _ in counts.most_common()], []
        for user in request["users"]:
            exclude = set(user["exclude"])
            pages.append(
                list(islice((item for item in order if item not in exclude), request["k"]))
            )
        return {"pages": pages}
    if request["action"] == "fit":
        counts.clear()
        counts.update(row["item_id"] for row in request["interactions"])
    if request["action"] == "feedback":
        counts.update(row["item_id"] for row in request["rows"] if row["watched"])
    return {}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer(request)).encode())


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8000), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
