"""What the stand-in clouds have in common: a small HTTP server, and the controls by which a test plays the outside world.

A stand is started with the URL of the TLS front that the product calls, and prints the port that it listens on.
`POST /control/VERB?name=NAME` calls its method `control_VERB`:

    setup            the Secret and the template's variables
    state            its VMs, and whatever else exists
    check            nothing; like every answer, it has the requests that the vendor's schema has refused
    destroy, stop    behind the product's back
    plant            a VM of somebody else's
    attach           a disk of somebody else's, as a CSI driver would
    expire           every token
    quota            NAME is "full" or "free"
    creations        NAME is "fail", after they have been accepted, or "work"
"""

import json
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

FAILURE = "the disk caught fire"


class Violation(Exception):
    """The request is not one that the vendor's SDK could have made."""


def serve(cloud, host="127.0.0.1", port=0):
    """`cloud.answer(method, path, query, headers, body)` returns a status, a content type and a body."""
    lock, violations = threading.Lock(), []

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            url = urlsplit(self.path)
            query = dict(parse_qsl(url.query, keep_blank_values=True))
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            with lock:
                try:
                    status, kind, text = self.route(url.path, query, body)
                except Exception:  # noqa: BLE001 - The test has to hear of a fault of the stand's too.
                    violations.append(f"{self.command} {self.path}: {traceback.format_exc()}")
                    status, kind, text = 400, "text/plain", violations[-1]
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

        def route(self, path, query, body):
            if not path.startswith("/control/"):
                return cloud.answer(self.command, path, query, self.headers, body)
            verb = path.removeprefix("/control/")
            result = {} if verb == "check" else getattr(cloud, f"control_{verb}")(query.get("name")) or {}
            return 200, "application/json", json.dumps(result | {"violations": violations})

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_any

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer((host, port), Handler)
    print(f"listening on {server.server_port}", flush=True)
    server.serve_forever()
