"""Runs the hook and two nodes on the test servers."""

import json
import os
import re
import secrets

from chart import Object, expect, render
from cleanup import delete_streams, drop_keyspace, drop_schema
from deployment import Deployment, expect_restart, receive
from pod import Pod, wait_until


def check_example_settings(deployment: Deployment) -> None:
    """The examples' own servers do not exist, so only the hook's first container can run on their settings."""
    for example in ("postgres", "scylla"):
        hook = Pod(deployment.namespace, render("values", example), "Job")
        (container,) = hook.spec["initContainers"]
        hook.run(["tidings", *container["args"]], container)


def check_on_postgres(deployment: Deployment) -> None:
    keyspace, url = new_keyspace(deployment), os.environ["TIDINGS_TEST_POSTGRES"]
    deployment.callback(drop_schema, url, keyspace)
    deployment.namespace.secrets["test"] = {"url": url}
    values = {
        "settings": {"keyspace": keyspace, "postgres": None, "s3_url": None, "s3_region": None},
        "secrets": {"postgres": {"name": "test", "key": "url"}}
        | dict.fromkeys(("postgres_password", "postgres_ca", "s3_access_key_id", "s3_secret_access_key")),
    }
    check_cluster(deployment, "postgres", values)


def check_on_scylla(deployment: Deployment) -> None:
    keyspace, addresses = new_keyspace(deployment), os.environ["TIDINGS_TEST_SCYLLA"]
    deployment.callback(drop_keyspace, addresses, keyspace)
    values = {
        "settings": {"keyspace": keyspace, "scylla": addresses, "scylla_user": None},
        "secrets": {"scylla_password": None},
    }
    check_cluster(deployment, "scylla", values)


def new_keyspace(deployment: Deployment) -> str:
    keyspace = f"test_helm_{secrets.token_hex(4)}"
    deployment.callback(delete_streams, os.environ["TIDINGS_TEST_NATS"], keyspace)
    return keyspace


def check_cluster(deployment: Deployment, example: str, database: Object) -> None:
    small = {
        "cluster": {"replicas": 2, "withoutFiles": True, "drain": {"delaySeconds": 1, "seconds": 1}},
        "settings": {"nats": os.environ["TIDINGS_TEST_NATS"], "nats_monitor": None, "lanes": 4},
    }
    release = render("values", example, "monitoring", small, database)
    expect("is up to date" in deployment.run_hook(release), "the hook does not migrate")
    first, second = (deployment.start(release, n) for n in range(release.one("StatefulSet")["spec"]["replicas"]))
    for pod in (first, second):
        pod.await_ready()
    wait_until(lambda: node_names(first) == [first.name, second.name], "health lists the nodes by their pods' names")
    deployment.check_services(first)
    deployment.check_metrics(second)

    with deployment.client(second, "bob") as bob:
        deployment.send(first, "between the nodes")
        receive(bob, "between the nodes")
        wait_until(lambda: finds(deployment, first, "nodes"), "the search index has the message")
        # An upgrade runs the hook beside the old nodes, and then replaces the last pod.
        deployment.run_hook(release)
        second.pre_stop()
        expect_restart(bob)
    expect(not second.passes("readinessProbe"), "a drained node is still ready")
    expect(second.passes("livenessProbe") and second.passes("startupProbe"), "a node that is not ready is killed")
    expect(second.terminate() == 0, "a drained node does not stop cleanly")
    deployment.send(first, "during the restart")

    second = deployment.start(release, 1)
    second.await_ready()
    expect(deployment.history(second) == {"between the nodes", "during the restart"}, "messages are lost")


def finds(deployment: Deployment, pod: Pod, word: str) -> bool:
    return bool(deployment.call(pod, "message.search", actor="bob", query=word)["messages"])


def node_names(pod: Pod) -> list[str]:
    (key,) = pod.namespace.secret("tidings-keys", "api-key").split()
    _, body = pod.request(pod.release.port("admin"), "/v1/admin/health", key=key)
    return sorted(node["name"] for node in json.loads(body)["nodes"])


def check_grace_period() -> None:
    release = render("values", "scylla", {"cluster": {"drain": {"delaySeconds": 100, "seconds": 1000}}})
    pod = release.one("StatefulSet")["spec"]["template"]["spec"]
    hook = " ".join(pod["containers"][0]["lifecycle"]["preStop"]["exec"]["command"])
    expect(re.findall(r"\d+", hook) == ["100", "1000"], f"the drain ignores its values: {hook}")
    # `tidings drain` may wait 30 s beyond its time, and SIGTERM then takes 5 s.
    expect(pod["terminationGracePeriodSeconds"] > 100 + 1000 + 30 + 5, "the grace period cuts the drain short")
