"""Does the kubelet's part for a rendered pod, with a folder for its volumes and a loopback address of its own."""

import http.client
import json
import os
import re
import secrets
import shutil
import ssl
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from chart import REPOSITORY, Failure, Object, Release, expect

DOCKERFILE = (REPOSITORY / "deploy/Dockerfile").read_text()
PATIENCE_SECONDS = 120


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        expect(time.monotonic() < deadline, f"gave up waiting until {what}")
        time.sleep(0.05)


def instruction(name: str) -> str:
    (found,) = re.findall(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)
    return str(found)


@dataclass
class Namespace:
    """What pods share and outlive them: the binary, the Secrets, and a folder for claims."""

    binary: Path
    folder: Path
    secrets: dict[str, dict[str, str]]

    def secret(self, name: str, key: str) -> str:
        expect(key in self.secrets.get(name, {}), f"there is no Secret {name} with the key {key}")
        return self.secrets[name][key]


class Pod:
    def __init__(self, namespace: Namespace, release: Release, kind: str, ordinal: int = 0) -> None:
        owner = release.one(kind)
        self.namespace, self.release = namespace, release
        self.name = f"{owner['metadata']['name']}-{ordinal}"
        self.spec: Object = owner["spec"]["template"]["spec"]
        self.container: Object = self.spec["containers"][0]
        self.annotations: dict[str, str] = owner["spec"]["template"]["metadata"]["annotations"]
        # With an address for each pod, the rendered ports stay as they are.
        self.address = "127." + ".".join(str(1 + secrets.randbelow(254)) for _ in range(3))
        self.root = namespace.folder / f"{self.name}-{self.address}"
        self.log = self.root.with_name(f"{self.root.name}.log")
        self.process: subprocess.Popen[bytes] | None = None

        self.volumes: dict[str, Object] = {volume["name"]: volume for volume in self.spec["volumes"]}
        for template in owner["spec"].get("volumeClaimTemplates", []):
            name = template["metadata"]["name"]
            self.volumes[name] = {"persistentVolumeClaim": {"claimName": f"{name}-{self.name}"}}
        (self.root / "bin").mkdir(parents=True)
        (self.root / "bin/tidings").symlink_to(namespace.binary)
        self.sync_volumes()

    def path(self, inside: str) -> Path:
        return self.root / inside.lstrip("/")

    def localize(self, text: str) -> str:
        """Moves the paths into the pod's folder, and the listeners to its address."""
        mounts = "|".join(re.escape(mount["mountPath"]) for mount in self.container["volumeMounts"])
        text = re.sub(rf"(?<![\w/.])({mounts})(?![\w.-])", lambda found: str(self.path(found[1])), text)
        return re.sub(r"^(0\.0\.0\.0|\[::\]):", f"{self.address}:", text)

    def sync_volumes(self) -> None:
        for mount in self.container["volumeMounts"]:
            volume, folder = self.volumes[mount["name"]], self.path(mount["mountPath"])
            folder.parent.mkdir(parents=True, exist_ok=True)
            if "persistentVolumeClaim" in volume:
                claim = self.namespace.folder / volume["persistentVolumeClaim"]["claimName"]
                (claim / "lost+found").mkdir(parents=True, exist_ok=True)
                if not folder.is_symlink():
                    folder.symlink_to(claim)
            elif "emptyDir" in volume:
                folder.mkdir(exist_ok=True)
            else:
                project(self.files_of(volume), folder)

    def files_of(self, volume: Object) -> dict[str, str]:
        if "downwardAPI" in volume:
            items = volume["downwardAPI"]["items"]
            return {item["path"]: self.localize(self.field(item["fieldRef"])) for item in items}
        sources = [source["secret"] for source in volume["projected"]["sources"]]
        secret = self.namespace.secret
        return {item["path"]: secret(source["name"], item["key"]) for source in sources for item in source["items"]}

    def field(self, reference: Object) -> str:
        fields = {f"metadata.annotations['{name}']": value for name, value in self.annotations.items()}
        return (fields | {"metadata.name": self.name})[reference["fieldPath"]]

    def environment(self, container: Object) -> dict[str, str]:
        variables = dict(pair.split("=", 1) for pair in instruction("ENV").split())
        if self.spec.get("enableServiceLinks", True):
            variables["TIDINGS_PORT"] = "tcp://127.0.0.1:7400"
        for variable in container["env"]:
            match variable:
                case {"valueFrom": {"secretKeyRef": source}}:
                    variables[variable["name"]] = self.namespace.secret(source["name"], source["key"])
                case {"valueFrom": {"fieldRef": reference}}:
                    variables[variable["name"]] = self.field(reference)
                case _:
                    variables[variable["name"]] = variable["value"]
        writable = [Path(mount["mountPath"]) for mount in container["volumeMounts"] if not mount.get("readOnly")]
        data = Path(variables["TIDINGS_DATA"])
        expect(any(data.is_relative_to(mount) for mount in writable), f"{data} is on the read-only root file system")
        variables = {name: self.localize(value) for name, value in variables.items()}
        return variables | {"PATH": f"{self.root}/bin:{os.defpath}", "TMPDIR": str(self.path("/tmp"))}

    def run(self, command: list[str], container: Object | None = None) -> str:
        """Runs a command to its end, as `kubectl exec` does."""
        done = subprocess.run(
            [self.localize(word) for word in command],
            env=self.environment(container or self.container),
            cwd=self.root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )
        self.check_output(done.stdout + done.stderr if container else done.stderr)
        expect(done.returncode == 0, f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout

    def complete(self) -> str:
        """Runs a Job's containers in order, and returns what they printed."""
        containers = self.spec.get("initContainers", []) + self.spec["containers"]
        return "".join(self.run(command_of(container), container) for container in containers)

    def start(self) -> None:
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command_of(self.container),
                env=self.environment(self.container),
                cwd=self.root,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def await_ready(self) -> None:
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            self.await_probe(probe)

    def await_probe(self, probe: str) -> None:
        wait_until(lambda: self.passes(probe), f"the {probe} of {self.name} passes")

    def passes(self, probe: str) -> bool:
        if self.process is None or self.process.poll() is not None:
            raise Failure(f"{self.name} has exited:\n{self.log.read_text()}")
        target = self.container[probe]["httpGet"]
        try:
            status, _ = self.request(self.release.port(target["port"]), target["path"])
        except OSError:
            return False
        expect(status in (200, 503), f"the {probe} gets {status}")
        return status == 200

    def request(
        self, port: int, path: str, body: str | None = None, key: str = "", tls: ssl.SSLContext | None = None
    ) -> tuple[int, str]:
        connection = http.client.HTTPConnection(self.address, port, timeout=PATIENCE_SECONDS)
        if tls:
            connection = http.client.HTTPSConnection(self.address, port, timeout=PATIENCE_SECONDS, context=tls)
        try:
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def pre_stop(self) -> None:
        self.run(self.container["lifecycle"]["preStop"]["exec"]["command"])

    def terminate(self) -> int:
        if self.process is None:
            raise Failure(f"{self.name} was not started")
        self.process.terminate()
        status = self.process.wait(self.spec["terminationGracePeriodSeconds"])
        self.check_output(self.log.read_text())
        return status

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def check_output(self, text: str) -> None:
        for name, secret in self.namespace.secrets.items():
            expect(all(value.strip() not in text for value in secret.values()), f"the log shows the Secret {name}")
        expect("is not a setting" not in text, f"the binary does not know a setting:\n{text}")


def command_of(container: Object) -> list[str]:
    if "command" in container:
        return [*container["command"], *container.get("args", [])]
    return [*json.loads(instruction("ENTRYPOINT")), *container.get("args", json.loads(instruction("CMD")))]


def project(files: dict[str, str], folder: Path) -> None:
    """Writes a volume as the kubelet does: each file is a link through `..data`, which is swapped at once."""
    version, current = folder / f"..{time.monotonic_ns()}", folder / "..data"
    previous = current.resolve() if current.exists() else None
    version.mkdir(parents=True)
    for name, content in files.items():
        (version / name).write_text(content)
        (version / name).chmod(0o440)
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")
    (folder / "..data_tmp").symlink_to(version.name)
    (folder / "..data_tmp").replace(current)
    if previous:
        shutil.rmtree(previous)
