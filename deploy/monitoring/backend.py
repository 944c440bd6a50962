"""Stands in for an app's backend in `check`: webhooks, the before-send hook, a JWKS and APNs. Prints its URL."""

import base64
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Ed25519's base point: a valid public key, and the check signs nothing with it.
PUBLIC_KEY = base64.urlsafe_b64encode(b"\x58" + b"\x66" * 31).decode().rstrip("=")


class Backend(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer({"keys": [{"kty": "OKP", "crv": "Ed25519", "kid": "check", "x": PUBLIC_KEY}]})

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer({"action": "allow"})

    def answer(self, value):
        body = json.dumps(value).encode()
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


server = ThreadingHTTPServer(("127.0.0.1", 0), Backend)
print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
