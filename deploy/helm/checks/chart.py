"""Renders the chart."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parents[2]
CHART = HERE.parent / "tidings"
OLDEST_KUBERNETES, NEWEST_KUBERNETES = "1.27", "1.37"

Object = dict[str, Any]
# The name of a file in `values` or of an example in the docs, or the values themselves.
Values = str | Object


class Failure(Exception):
    """The chart is wrong."""


def expect(condition: object, message: str) -> None:
    if not condition:
        raise Failure(message)


def examples() -> dict[str, str]:
    """The YAML blocks of the docs, by the file name in their first line."""
    page = (REPOSITORY / "docs/kubernetes.md").read_text()
    blocks = dict(re.findall(r"^```yaml\n# (\w+)\.yaml\n(.*?)^```", page, re.DOTALL | re.MULTILINE))
    expect(len(blocks) == page.count("```yaml"), "each YAML example in the docs must begin with its own file name")
    return blocks


@contextmanager
def value_flags(layers: tuple[Values, ...]) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        flags = []
        for number, layer in enumerate(layers):
            if isinstance(layer, str):
                text = examples().get(layer) or (HERE / f"values/{layer}.yaml").read_text()
            else:
                text = yaml.safe_dump(layer)
            file = Path(folder, f"{number}.yaml")
            file.write_text(text)
            flags.append(f"--values={file}")
        yield flags


def helm(command: list[str], *layers: Values) -> str:
    with value_flags(layers) as flags:
        flags += ["--namespace=chat", f"--kube-version={OLDEST_KUBERNETES}.0"]
        done = subprocess.run(["helm", *command, *flags], capture_output=True, text=True, check=False)
    errors = "".join(line for line in done.stderr.splitlines(keepends=True) if "symbolic link in path" not in line)
    expect(done.returncode == 0, f"helm {command[0]} failed:\n{done.stdout}{errors}")
    return done.stdout


@dataclass
class Release:
    objects: list[Object]

    def all(self, kind: str) -> list[Object]:
        return [one for one in self.objects if one["kind"] == kind]

    def one(self, kind: str, name: str | None = None) -> Object:
        found = [one for one in self.all(kind) if name in (None, one["metadata"]["name"])]
        expect(len(found) == 1, f"the chart renders {len(found)} of {kind} {name or ''}, not one")
        return found[0]

    def service(self, suffix: str = "") -> Object:
        return self.one("Service", self.one("StatefulSet")["metadata"]["name"] + suffix)

    def target(self, service: Object) -> int:
        """The container's port that a Service leads to."""
        (port,) = service["spec"]["ports"]
        return self.port(port["targetPort"])

    def port(self, name: str) -> int:
        (container,) = self.one("StatefulSet")["spec"]["template"]["spec"]["containers"]
        ports: dict[str, int] = {port["name"]: port["containerPort"] for port in container["ports"]}
        expect(name in ports, f"the container has no port {name}")
        return ports[name]


def render(*layers: Values, chart: Path = CHART) -> Release:
    text = helm(["template", "tidings", str(chart)], *layers)
    return Release([one for one in yaml.load_all(text, yaml.CSafeLoader) if one])
