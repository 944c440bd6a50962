"""A release's pods, with the Secrets of the examples, and the calls that a backend and a client make to them."""

import base64
import json
import secrets
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import ClientConnection, connect

from chart import Failure, Object, Release, expect
from pod import PATIENCE_SECONDS, Namespace, Pod

SERVICE_RESTART = 1012


def example_secrets(folder: Path) -> dict[str, dict[str, str]]:
    key, certificate = folder / "tls.key", folder / "tls.crt"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=chat.example.com"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], capture_output=True, check=True)
    return {
        # The docs' command leaves a newline after each key.
        "tidings-keys": {
            "api-key": secrets.token_hex(32) + "\n",
            "jwt-secret": secrets.token_hex(32) + "\n",
            "007": "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode(),
        },
        "chat-tls": {"tls.crt": certificate.read_text(), "tls.key": key.read_text()},
        "tidings-push": {"apns.p8": key.read_text()},
        "tidings-database": {"password": secrets.token_hex(16), "ca.crt": certificate.read_text()},
        "tidings-s3": {"id": secrets.token_hex(8), "secret": secrets.token_hex(16)},
    }


class Deployment(ExitStack):
    def __init__(self, binary: Path, folder: Path) -> None:
        super().__init__()
        self.namespace = Namespace(binary, folder, example_secrets(folder))
        self.api_key = self.namespace.secret("tidings-keys", "api-key").strip()
        self.tls: ssl.SSLContext | None = None

    def run_hook(self, release: Release) -> str:
        return Pod(self.namespace, release, "Job").complete()

    def start(self, release: Release, ordinal: int = 0) -> Pod:
        pod = Pod(self.namespace, release, "StatefulSet", ordinal)
        self.callback(pod.kill)
        pod.start()
        return pod

    def post(self, pod: Pod, service: str, request: str, fields: Object, key: str) -> tuple[int, str]:
        port = pod.release.target(pod.release.service(service))
        return pod.request(port, f"/v1/api/{request}", json.dumps(fields), key, self.tls)

    def call(self, pod: Pod, request: str, **fields: object) -> Object:
        status, body = self.post(pod, "-backend", request, fields, self.api_key)
        expect(status == 200, f"{request} got {status} from the private Service: {body}")
        return dict(json.loads(body))

    def send(self, pod: Pod, text: str) -> None:
        self.call(pod, "message.send", actor="alice", to="bob", body={"text": text})

    def history(self, pod: Pod) -> set[str]:
        messages = self.call(pod, "message.list", actor="bob", to="alice")["messages"]
        return {message["body"]["text"] for message in messages}

    def check_services(self, pod: Pod) -> None:
        """Only the private Service has the APIs, and the NetworkPolicy lets a backend reach it."""
        release = pod.release
        expect(self.post(pod, "-backend", "message.send", {}, "")[0] == 401, "the backend API needs no key")
        expect(self.post(pod, "", "message.send", {}, self.api_key)[0] == 404, "the backend API is public")
        for path in ("/metrics", "/v1/admin/health"):
            status, _ = pod.request(release.target(release.service()), path, key=self.api_key, tls=self.tls)
            expect(status == 404, f"{path} is public")
        peers = admitted(release, release.target(release.service("-backend")))
        expect(any("podSelector" in peer for peer in peers), "the NetworkPolicy keeps the backend out")

    def check_metrics(self, pod: Pod) -> None:
        (endpoint,) = pod.release.one("PodMonitor")["spec"]["podMetricsEndpoints"]
        port = pod.release.port(endpoint["port"])
        expect("\ntidings_ready 1\n" in pod.request(port, endpoint["path"])[1], "the PodMonitor gets no metrics")
        expect("monitoring" in str(admitted(pod.release, port)), "the NetworkPolicy keeps Prometheus out")

    @contextmanager
    def client(self, pod: Pod, user: str) -> Iterator[ClientConnection]:
        token = pod.run(["tidings", "token", user]).strip()
        url = f"{'wss' if self.tls else 'ws'}://{pod.address}:{pod.release.target(pod.release.service())}/v1/ws"
        with connect(url, ssl=self.tls, proxy=None) as client:
            client.send(json.dumps({"type": "hello", "token": token, "device": "phone"}))
            receive(client, '"synced"')
            yield client


def admitted(release: Release, port: int) -> list[Object]:
    rules = release.one("NetworkPolicy")["spec"]["ingress"]
    return [peer for rule in rules if {"port": port} in rule["ports"] for peer in rule["from"]]


def receive(client: ClientConnection, text: str) -> None:
    while text not in str(client.recv(PATIENCE_SECONDS)):
        pass


def expect_restart(client: ClientConnection) -> None:
    try:
        receive(client, "no frame has this")
    except ConnectionClosed as closed:
        if closed.rcvd and closed.rcvd.code == SERVICE_RESTART:
            return
    raise Failure(f"the client was not closed with {SERVICE_RESTART}")
