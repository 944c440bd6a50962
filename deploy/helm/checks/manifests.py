"""Checks the rendered objects: against Kubernetes' schemas, and for what the docs promise of them."""

import json
import re
from functools import cache

from kubernetes_validate import utils as kubernetes  # type: ignore[import-untyped]

from chart import (
    CHART,
    NEWEST_KUBERNETES,
    OLDEST_KUBERNETES,
    REPOSITORY,
    Failure,
    Object,
    Release,
    Values,
    examples,
    expect,
    helm,
    render,
)

# Kubernetes has no schemas for these.
CUSTOM_KINDS = {"HTTPRoute", "PodMonitor", "PrometheusRule"}

VALUE_SETS: list[tuple[Values, ...]] = [
    ("image",),
    ("values", "push", "ingress", "monitoring"),
    ("values", "tls", "placement"),
    ("values", "postgres", "ingress", "monitoring"),
    ("values", "scylla", "placement"),
]


def check_examples_are_used() -> None:
    unused = set(examples()) - {layer for layers in VALUE_SETS for layer in layers if isinstance(layer, str)}
    expect(not unused, f"no value set has the docs' examples {unused}")


def check_value_set(layers: tuple[Values, ...]) -> None:
    helm(["lint", "--strict", str(CHART)], *layers)
    release = render(*layers)
    expect(release == render(*layers), "two renderings differ, so each GitOps sync would change something")
    for one in release.objects:
        if one["kind"] not in CUSTOM_KINDS:
            validate(json.dumps(one))
    check_pods(release)
    check_selectors(release)
    check_exposure(release)
    check_hook(release)
    check_volumes(release)


@cache
def validate(text: str) -> None:
    one = json.loads(text)
    for version in (OLDEST_KUBERNETES, NEWEST_KUBERNETES):
        try:
            kubernetes.validate(one, version, strict=True)
        except kubernetes.ValidationError as error:
            raise Failure(f"Kubernetes {version} refuses {one['kind']} {error.json_path}: {error.message}") from None


def check_pods(release: Release) -> None:
    user = re.search(r"^USER (\d+):(\d+)", (REPOSITORY / "deploy/Dockerfile").read_text(), re.MULTILINE)
    for kind in ("StatefulSet", "Job"):
        pod = release.one(kind)["spec"]["template"]["spec"]
        context = pod["securityContext"]
        ids = str(context["runAsUser"]), str(context["fsGroup"])
        expect(user and user.groups() == ids and context["runAsNonRoot"], f"the {kind} must run as the image's user")
        expect(pod["automountServiceAccountToken"] is False, f"the {kind} must have no token")
        for container in pod.get("initContainers", []) + pod["containers"]:
            context = container["securityContext"]
            is_confined = context["readOnlyRootFilesystem"] and not context["allowPrivilegeEscalation"]
            expect(is_confined and context["capabilities"] == {"drop": ["ALL"]}, f"the {kind} must be confined")
            expect(all("subPath" not in mount for mount in container["volumeMounts"]), "a subPath is never updated")


def check_selectors(release: Release) -> None:
    node, hook = (release.one(kind)["spec"]["template"]["metadata"]["labels"] for kind in ("StatefulSet", "Job"))
    for one in release.objects:
        spec = one.get("spec", {})
        if selector := spec.get("selector") or spec.get("podSelector"):
            labels = selector.get("matchLabels", selector).items()
            expect(labels <= node.items(), f"the {one['kind']} must select the nodes")
            expect(not labels <= hook.items(), f"the {one['kind']} must not select the hook")


def check_exposure(release: Release) -> None:
    public, private = release.service(), release.service("-backend")
    name, (port,) = public["metadata"]["name"], public["spec"]["ports"]
    expect(release.target(public) == release.port("clients"), "the public Service must lead to the client listener")
    expect(private["spec"]["type"] == "ClusterIP", "the private Service must be a ClusterIP")
    for ingress in release.all("Ingress"):
        backends = [path["backend"]["service"] for rule in ingress["spec"]["rules"] for path in rule["http"]["paths"]]
        expect(backends == [{"name": name, "port": {"name": port["name"]}}], "the Ingress must use the public Service")
    for route in release.all("HTTPRoute"):
        backends = [backend for rule in route["spec"]["rules"] for backend in rule["backendRefs"]]
        expect(backends == [{"name": name, "port": port["port"]}], "the HTTPRoute must use the public Service")

    admitted = set()
    for rule in release.one("NetworkPolicy")["spec"]["ingress"]:
        ports = {port["port"] for port in rule["ports"]}
        expect(rule.get("from") or ports == {release.target(public)}, f"the NetworkPolicy opens {ports} to everybody")
        admitted |= ports
    expect(release.target(public) in admitted, "the NetworkPolicy keeps the clients out")


def check_hook(release: Release) -> None:
    job = release.one("Job")
    events = job["metadata"]["annotations"]["helm.sh/hook"]
    expect(events == "pre-install,pre-upgrade", "the hook must run before the nodes start")
    strings = set(names_in(job["spec"]["template"]["spec"]))
    for one in release.objects:
        name = one["metadata"]["name"]
        expect(name not in strings, f"the hook uses {name}, which does not exist before the first install")
    expect(not release.all("Secret"), "the chart must make no Secret")


def names_in(value: object) -> list[str]:
    if isinstance(value, dict):
        return names_in(list(value.values()))
    if isinstance(value, list):
        return [name for item in value for name in names_in(item)]
    return [value] if isinstance(value, str) else []


def check_volumes(release: Release) -> None:
    nodes: Object = release.one("StatefulSet")["spec"]
    if any("persistentVolumeClaim" in volume for volume in nodes["template"]["spec"]["volumes"]):
        expect(nodes["replicas"] == 1, "the data volume must have one writer")
    for claim in release.all("PersistentVolumeClaim"):
        policy = claim["metadata"].get("annotations", {}).get("helm.sh/resource-policy")
        expect(policy == "keep", "the data volume must survive an uninstall")
    if "volumeClaimTemplates" in nodes:
        policies = set(nodes["persistentVolumeClaimRetentionPolicy"].values())
        expect(policies == {"Delete"}, "a search index must be deleted with its node")
