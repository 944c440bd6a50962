"""Runs one node."""

import secrets
import shutil
import signal
import ssl
import tomllib

import yaml

from chart import HERE, Failure, expect, render
from deployment import Deployment, expect_restart, receive
from pod import wait_until


def check_defaults(deployment: Deployment) -> None:
    """The generated keys and the data outlast the pod, and a backup can be restored in maintenance."""
    release = render("image")
    deployment.run_hook(release)
    pod = deployment.start(release)
    pod.await_ready()
    deployment.api_key = pod.run(["cat", "/var/lib/tidings/data/api-key"]).strip()
    deployment.check_services(pod)
    with deployment.client(pod, "bob") as bob:
        deployment.send(pod, "before the backup")
        receive(bob, "before the backup")
        pod.run(["tidings", "backup", "/tmp/tidings.backup", "--force"])
        deployment.send(pod, "after the backup")
        expect(pod.terminate() == 0, "the node does not stop cleanly")
        expect_restart(bob)
    backup = pod.path("/tmp/tidings.backup")

    pod = deployment.start(release)
    pod.await_ready()
    expect(deployment.history(pod) == {"before the backup", "after the backup"}, "a new pod has lost messages")
    pod.terminate()

    maintenance = render("image", {"maintenance": True})
    pod = deployment.start(maintenance)
    expect(not maintenance.all("Job"), "a failing hook would block the maintenance")
    expect(not {"ports", "startupProbe", "livenessProbe"} & set(pod.container), "an idle pod has ports or probes")
    shutil.copy(backup, pod.path("/tmp"))
    pod.run(["tidings", "restore", "/tmp/tidings.backup", "--force"])
    expect(pod.terminate() == -signal.SIGTERM, "the idle container did not keep running")

    pod = deployment.start(release)
    pod.await_ready()
    expect(deployment.history(pod) == {"before the backup"}, "the backup was not restored")
    probe = pod.container["startupProbe"]
    expect(probe["periodSeconds"] * probe["failureThreshold"] >= 3600, "a migration does not get its hour")


def check_examples(deployment: Deployment) -> None:
    """The docs' examples work, and a changed Secret needs no restart."""
    nowhere = dict.fromkeys(("apns_url", "apns_sandbox_url"), "https://127.0.0.1:1")
    release = render("values", "push", "ingress", "monitoring", {"settings": nowhere})
    deployment.run_hook(release)
    pod = deployment.start(release)
    pod.await_ready()
    deployment.check_services(pod)
    deployment.check_metrics(pod)
    deployment.send(pod, "with the old key")

    old_key, deployment.api_key = deployment.api_key, secrets.token_hex(32)
    deployment.namespace.secrets["tidings-keys"]["api-key"] = deployment.api_key
    pod.sync_volumes()
    wait_until(lambda: deployment.post(pod, "-backend", "message.list", {}, old_key)[0] == 401, "the old key fails")
    deployment.send(pod, "with the new key")
    pod.run(["tidings", "health"])
    expect(pod.terminate() == 0, "the node does not stop cleanly")


def check_tls(deployment: Deployment) -> None:
    """Both Services speak TLS while the probes still work, and the settings arrive as they were written."""
    deployment.tls = ssl.create_default_context(cadata=deployment.namespace.secret("chat-tls", "tls.crt"))
    deployment.tls.check_hostname = False
    pod = deployment.start(render("values", "tls", "monitoring"))
    pod.await_ready()
    deployment.check_services(pod)
    deployment.check_metrics(pod)
    with deployment.client(pod, "bob") as bob:
        deployment.send(pod, "over TLS")
        receive(bob, "over TLS")

    written = yaml.safe_load((HERE / "values/tls.yaml").read_text())["settings"] | {"push_preview": "off"}
    arrived = tomllib.loads(pod.path("/etc/tidings/tidings.toml").read_text())
    for name, value in written.items():
        expect(repr(arrived.get(name)) == repr(value), f"{name} arrives as {arrived.get(name)!r}")
    expect(pod.terminate() == 0, "the node does not stop cleanly")


def check_misspelt_setting(deployment: Deployment) -> None:
    """The hook stops the upgrade, which would otherwise take the only node down."""
    release = render("image", {"settings": {"jwt_isuer": "https://login.example.com/"}})
    try:
        deployment.run_hook(release)
    except Failure as error:
        expect("jwt_issuer" in str(error), f"the hook does not name the mistake: {error}")
    else:
        raise Failure("the hook accepts a misspelt setting")
