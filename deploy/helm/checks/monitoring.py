"""Checks the alerts and the dashboard of the packaged chart against deploy/monitoring, and with promtool."""

import json
import subprocess
from pathlib import Path

import yaml

from chart import CHART, REPOSITORY, Object, expect, render

SOURCE = REPOSITORY / "deploy/monitoring"


def check_monitoring(promtool: Path, folder: Path) -> None:
    # A package must hold the files that the chart only links to.
    subprocess.run(["helm", "package", CHART, "--destination", folder], capture_output=True, check=True)
    (package,) = folder.glob("*.tgz")
    options = {"alerts": {"repositoryUrl": "https://git.example.com/", "disabled": ["TidingsFlooded"]}}
    release = render("values", "postgres", "monitoring", {"monitoring": options}, chart=package)

    (dashboard,) = release.one("ConfigMap")["data"].values()
    expect(json.loads(dashboard) == json.loads((SOURCE / "dashboard.json").read_text()), "the dashboard differs")

    (endpoint,) = release.one("PodMonitor")["spec"]["podMetricsEndpoints"]
    labels = {rule["targetLabel"]: rule["replacement"] for rule in endpoint["relabelings"] if "replacement" in rule}
    groups = release.one("PrometheusRule")["spec"]
    rules = {rule["alert"]: rule for group in groups["groups"] for rule in group["rules"]}
    expect("TidingsFlooded" not in rules, "a disabled alert is rendered")
    matcher = f'release="{labels["release"]}"'
    for group in yaml.safe_load((SOURCE / "alerts.yml").read_text())["groups"]:
        for source in group["rules"]:
            if source["alert"] != "TidingsFlooded":
                expect(source["alert"] in rules, f"{source['alert']} is missing")
                compare(rules[source["alert"]], source, matcher)

    (folder / "rules.yml").write_text(yaml.safe_dump(groups))
    (folder / "test.yml").write_text(yaml.safe_dump({"rule_files": ["rules.yml"], "tests": cases(labels, rules)}))
    done = subprocess.run([promtool, "test", "rules", folder / "test.yml"], capture_output=True, text=True, check=False)
    expect(done.returncode == 0, f"promtool fails the rules:\n{done.stdout}{done.stderr}")


def compare(rule: Object, source: Object, matcher: str) -> None:
    name, expression = rule["alert"], rule["expr"]
    unscoped = expression.replace(f"{{{matcher}}}", "").replace(f"{matcher}, ", "")
    is_same = unscoped == source["expr"] and rule.get("for") == source.get("for")
    expect(is_same and source["labels"].items() <= rule["labels"].items(), f"{name} differs from its source")
    metrics = source["expr"].count("tidings_") + source["expr"].count("up{")
    expect(expression.count(matcher) == metrics, f"{name} reads the metrics of other releases")
    url = "https://git.example.com/" + source["annotations"]["runbook"]
    expect(rule["annotations"]["runbook_url"] == url, f"{name} has the wrong runbook_url")


def cases(labels: dict[str, str], rules: dict[str, Object]) -> list[Object]:
    """Which alerts fire for so many running pods, while those of another release are down."""

    def up(release: str, pod: int, value: int) -> Object:
        series = f'up{{job="{labels["job"]}", release="{release}", instance="{pod}"}}'
        return {"series": series, "values": f"{value}+0x20"}

    def alerts(name: str, fires: bool) -> Object:
        alert = {"exp_labels": labels | rules[name]["labels"], "exp_annotations": rules[name]["annotations"]}
        return {"eval_time": "15m", "alertname": name, "exp_alerts": [alert] if fires else []}

    return [
        {
            "interval": "1m",
            "input_series": [up("other/tidings", 0, 0)] + [up(labels["release"], pod, 1) for pod in range(pods)],
            "alert_rule_test": [alerts("TidingsDown", pods == 0), alerts("TidingsNodeMissing", pods == 2)],
        }
        for pods in (0, 2, 3)
    ]
