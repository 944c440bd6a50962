"""Checks that the chart refuses mistakes, and names them."""

import re
import subprocess
from pathlib import Path

from chart import Failure, Object, Values, expect, render

PASSWORD = "never-shown"
SECRET = {"name": "some", "key": "thing"}

# The values to start from, the mistake, and what the error must say.
MISTAKES: list[tuple[tuple[Values, ...], Object, list[str]]] = [
    ((), {}, ["set image.repository"]),
    (
        ("image",),
        {
            "replicaCount": 2,
            "mode": "ha",
            "image": {"tag": 1.10},
            "backendService": {"type": "LoadBalancer"},
            "single": {"volume": {"size": "20", "accessMode": "ReadWriteMany"}},
            "settings": {"API-KEY": "x", "rate": {"per": 1}, "jwt_issuer": ""},
            "secrets": {"tls_cert": {"name": "some"}},
            "networkPolicy": {"backendFrom": [{"podSelector": {"app": "api"}}]},
        },
        ["replicaCount", "mode", "tag", "backendService", "size", "accessMode", "API-KEY", "rate", "jwt_issuer"],
    ),
    (("image",), {"secrets": {"tls_cert": {"name": "some"}}}, ["tls_cert", "key"]),
    (("image",), {"networkPolicy": {"backendFrom": [{"podSelector": {"app": "api"}}]}}, ["podSelector", "app"]),
    (
        ("image",),
        {"mode": "cluster"},
        ["settings.nats", "one database", "secrets.api_key", "secrets.jwt_secret", "settings.s3_url"],
    ),
    (("values", "postgres"), {"settings": {"scylla": "db:9042"}}, ["one database"]),
    (
        ("values", "postgres"),
        {"settings": {"postgres": f"postgres://a:{PASSWORD}@db/a", "nats": [f"nats://{PASSWORD}@nats"]}},
        ["settings.postgres holds a password", "settings.nats holds a password"],
    ),
    *(
        (("values", "postgres"), {"settings": {"postgres": url}}, ["holds a password"])
        for url in (f"postgres://db/a?password={PASSWORD}", f"postgres://a:/{PASSWORD}@db/a", f"password={PASSWORD}")
    ),
    (
        ("image",),
        {
            "settings": {"nats": "nats://nats", "demo": True, "listen": "[::]:1", "rate": "1/s"},
            "secrets": {"rate": SECRET, "tls_key": SECRET},
            "secretFiles": {"tls_key": SECRET},
            "extraEnv": [{"name": "TIDINGS_API_KEY", "value": PASSWORD}],
            "fullnameOverride": "1st",
        },
        ["mode: cluster", "settings.demo", "settings.listen", "rate is in both", "secretFiles.tls_key", "extraEnv"],
    ),
    (
        ("image",),
        {"fullnameOverride": "a" * 53, "secrets": {"tls_key": SECRET}, "backendService": {"tls": True}},
        ["fullnameOverride", "give both", "backendService.tls"],
    ),
    (
        ("image",),
        {"ingress": {"enabled": True}, "httpRoute": {"enabled": True}, "monitoring": {"alerts": {"enabled": True}}},
        ["ingress.host", "httpRoute.parentRefs", "settings.trusted_proxies", "needs monitoring.podMonitor"],
    ),
    (
        ("image",),
        {"settings": {"trusted_proxies": ["10.0.0.0/8", "::/0"]}, "monitoring": {"podMonitor": {"enabled": True}}},
        ["has a /0", "networkPolicy.monitoringFrom"],
    ),
    (("image", "monitoring"), {"monitoring": {"alerts": {"disabled": ["TidingsSlo"]}}}, ["no alert: TidingsSlo"]),
]


def expect_refusal(layers: tuple[Values, ...], mistake: Object, phrases: list[str]) -> None:
    try:
        render(*layers, mistake)
    except Failure as error:
        for phrase in phrases:
            expect(phrase in str(error), f"the error does not say {phrase!r}: {error}")
        expect(PASSWORD not in str(error), "the error shows a password")
    else:
        raise Failure(f"the chart accepts {mistake}")


def check_mistakes() -> None:
    for mistake in MISTAKES:
        expect_refusal(*mistake)


def check_settings_are_known(binary: Path) -> None:
    """The chart must keep up with the binary's secrets, and with its settings that name files."""
    text = subprocess.run([binary, "serve", "--help"], capture_output=True, text=True, check=True).stdout
    flags = re.findall(r"--[a-z0-9-]+ <(\S+)> [^<]*?\[env: TIDINGS_(\w+)(=?)", " ".join(text.split()))
    # The help shows no `=` for a variable whose value it hides. An address is secret only if it has a password.
    secrets = [name.lower() for kind, name, shown in flags if not shown and not kind.startswith("URL")]
    expect("api_key" in secrets, "cannot find the secrets in `tidings serve --help`")
    expect_refusal(("image",), {"settings": dict.fromkeys(secrets, PASSWORD)}, [f"secrets.{one}" for one in secrets])

    files = [name for kind, name, _ in flags if kind in ("FILE", "FILE,…", "PEM") and name != "CONFIG"]
    expect("TLS_CERT" in files, "cannot find the files in `tidings serve --help`")
    release = render("image", {"secrets": {name.lower().removesuffix("_file"): SECRET for name in files}})
    (container,) = release.one("StatefulSet")["spec"]["template"]["spec"]["containers"]
    paths = {variable["name"] for variable in container["env"] if variable.get("value", "").startswith("/")}
    for name in files:
        expect(f"TIDINGS_{name}" in paths, f"TIDINGS_{name} names a file, but the chart does not mount it")
