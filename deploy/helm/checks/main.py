"""Runs every check of the chart. deploy/helm/check starts it with the paths of the binary and of promtool."""

import sys
import tempfile
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cluster
import manifests
import mistakes
import monitoring
import single
from chart import Failure
from deployment import Deployment

# The runs mostly wait, for the database or for a drain.
AT_ONCE = 4


def all_checks(binary: Path, promtool: Path, scratch: str) -> dict[str, Callable[[], None]]:
    def deployed(check: Callable[[Deployment], None]) -> None:
        with Deployment(binary, Path(tempfile.mkdtemp(dir=scratch))) as deployment:
            check(deployment)

    runs = {
        "a cluster on ScyllaDB or Cassandra": cluster.check_on_scylla,
        "a cluster on PostgreSQL": cluster.check_on_postgres,
        "the settings of the cluster examples": cluster.check_example_settings,
        "one node with the defaults, restarted and restored": single.check_defaults,
        "one node with the examples, and a rotated key": single.check_examples,
        "one node with TLS": single.check_tls,
        "a misspelt setting fails the hook": single.check_misspelt_setting,
    }
    checks: dict[str, Callable[[], None]] = {name: partial(deployed, run) for name, run in runs.items()}
    for layers in manifests.VALUE_SETS:
        checks[f"the objects of {' + '.join(map(str, layers))}"] = partial(manifests.check_value_set, layers)
    return checks | {
        "every example is rendered": manifests.check_examples_are_used,
        "the grace period outlasts the drain": cluster.check_grace_period,
        "mistakes are refused": mistakes.check_mistakes,
        "the chart knows the binary's secrets and files": partial(mistakes.check_settings_are_known, binary),
        "the alerts and the dashboard": partial(monitoring.check_monitoring, promtool, Path(scratch)),
    }


def main() -> int:
    binary, promtool = map(Path, sys.argv[1:])
    status = 0
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(AT_ONCE) as pool:
        results = {name: pool.submit(check) for name, check in all_checks(binary, promtool, scratch).items()}
        for name, result in results.items():
            if error := result.exception():
                cause = error if isinstance(error, Failure) else "".join(traceback.format_exception(error))
                print(f"FAILED: {name}: {cause}", file=sys.stderr)
                status = 1
            else:
                print(f"ok: {name}", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
