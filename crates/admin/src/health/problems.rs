//! The problems that `tidings health` reports, with their remedies. The client listener's `/readyz`
//! shows only the part of a problem before its first colon.

use std::collections::BTreeSet;

use tidings_bus::{Node, Role};
use tidings_protocol::admin::{
    Consumer, Dependency, Disk, Problem, PushService, Search, Severity, Webhooks,
};
use tidings_reload::Status;

const LONGEST_LAG_MS: u64 = 2000;
const LONGEST_CONSUMER_LAG_MS: u64 = 5 * 60_000;
const LEAST_FREE_BYTES: u64 = 512 << 20;

fn error(what: impl Into<String>, remedy: impl Into<String>) -> Problem {
    Problem {
        severity: Severity::Error,
        nodes: Vec::new(),
        what: what.into(),
        remedy: remedy.into(),
    }
}

fn warning(what: impl Into<String>, remedy: &str) -> Problem {
    Problem { severity: Severity::Warning, ..error(what, remedy) }
}

pub fn draining() -> Problem {
    warning(
        "this node is draining or shutting down",
        "Stop it once it has no connections. A restart brings it back.",
    )
}

pub fn starting() -> Problem {
    error("this node is starting", "Wait a few seconds.")
}

pub fn silent() -> Problem {
    error(
        "the node does not answer",
        "See whether it is paused, overloaded or cut off from NATS. Others take over once its lease ends.",
    )
}

pub fn dependency(Dependency { name, detail, .. }: &Dependency) -> Problem {
    let remedy = match name.as_str() {
        "nats" => {
            "Check that NATS is up, has a majority of its nodes, and can be reached from here. Tidings reconnects by itself."
        }
        "postgres" => {
            "Unless that names a remedy, check that PostgreSQL's primary is up and can be reached from here. Tidings reconnects by itself."
        }
        "scylla" => {
            "Check with `nodetool status` that the database has a quorum, and that it can be reached from here. Tidings reconnects by itself."
        }
        _ => {
            "Free some disk space, or look for errors of the disk in `dmesg`. Sends then work again without a restart."
        }
    };
    error(format!("{name}: {detail}"), remedy)
}

pub fn role(role: Role) -> Problem {
    let role = role.as_str();
    error(
        format!("no node has the {role} role"),
        format!("Start a node with `--roles {role}`, or with all roles."),
    )
}

pub fn lanes(lanes: &[String], cause: &str) -> Problem {
    error(
        format!("lane {}: {cause}", lanes.join(", ")),
        "Mend any failing dependency first. If there is none, read the log of the node that owns these lanes.",
    )
}

pub fn low_disk(Disk { free_bytes, total_bytes, .. }: Disk) -> Option<Problem> {
    (free_bytes < LEAST_FREE_BYTES.max(total_bytes / 10)).then(|| {
        let what =
            format!("the disk has only {} of {} MiB free", free_bytes >> 20, total_bytes >> 20);
        warning(
            what,
            "Add space, or shorten --history-retention. On a full disk sends are refused.",
        )
    })
}

pub fn lag(lag_ms: u64) -> Option<Problem> {
    (lag_ms >= LONGEST_LAG_MS).then(|| {
        let what = format!("commits take over {} s to arrive", LONGEST_LAG_MS / 1000);
        warning(what, "Look for a flood with `tidings top`, then for a slow disk or database, a busy processor, or clocks that differ.")
    })
}

pub fn nearly_full(connections: u64, most: u64) -> Option<Problem> {
    (connections > 0 && connections >= most - most / 10).then(|| {
        let what = format!("nine tenths of its {most} connections are in use");
        warning(what, "Add a gateway, or raise --max-connections and the limit of open files.")
    })
}

pub fn keys(status: &Status, now_seconds: u64) -> Vec<Problem> {
    let unusable = |failure| {
        warning(
            failure,
            "Repair the file, which is then loaded by itself. Until then, keys that you added are refused and keys that you removed still work. Do not restart the node: it may not start.",
        )
    };
    let dates = status.certificates().into_iter().filter_map(|(flag, validity)| {
        let what = validity.problem(flag, now_seconds)?;
        let remedy = "Renew the certificate, or correct this machine's clock. New files are loaded without a restart.";
        // An authority is trusted whatever its dates.
        let is_refused = flag.ends_with("-cert") && !validity.includes(now_seconds);
        Some(if is_refused { error(what, remedy) } else { warning(what, remedy) })
    });
    status.failures().map(unusable).chain(dates).collect()
}

pub fn versions(nodes: &[Node]) -> Option<Problem> {
    let versions =
        Vec::from_iter(BTreeSet::from_iter(nodes.iter().map(|node| node.version.as_str())));
    (versions.len() > 1).then(|| {
        warning(
            format!("the nodes run different versions: {}", versions.join(", ")),
            "Finish the upgrade.",
        )
    })
}

pub fn webhooks(webhooks: &Webhooks) -> Option<Problem> {
    let what = format!("webhooks are failing: {}", webhooks.failure.as_ref()?);
    Some(warning(
        what,
        "Mend the endpoint at --webhook-url. The backlog is then sent by itself, as far as it is within --webhook-retention.",
    ))
}

pub fn push(PushService { name, failure, .. }: &PushService) -> Option<Problem> {
    Some(warning(
        format!("push notifications through {name} are failing: {}", failure.as_ref()?),
        "Run `tidings push test USER`. After 401 or 403, check the credentials; with no answer, the network. A status from 500 is the service's own trouble. The backlog is then sent by itself. After `BadDeviceToken` or `DeviceTokenNotForTopic`, check the `sandbox` and `app` that your app registers: those notifications are not retried.",
    ))
}

pub fn search(Search { shards, ready, building, .. }: &Search) -> Option<Problem> {
    (ready < shards).then(|| match building {
        Some(_) => warning(
            "the search index is being built, so searches may miss older messages",
            "Wait. The line `Search` shows the progress.",
        ),
        None => warning(
            "the search index is not up to date, so searches may miss messages",
            "It catches up by itself after a restart or a burst. If it does not, mend any other problem first, and check that every node has the same --search.",
        ),
    })
}

pub fn search_failure(cause: &str) -> Problem {
    warning(
        format!("the search index is failing: {cause}"),
        "Free some disk space, or give --search-cache a folder that the server can write to. The index is then mended by itself.",
    )
}

pub fn consumer(Consumer { name, lag_ms, delay_ms, fell_off, .. }: &Consumer) -> Option<Problem> {
    if *fell_off {
        return Some(warning(
            format!("the consumer {name} has missed changes, which expired or were damaged"),
            "It goes on with the oldest change that is left. Missed webhooks and notifications are not sent: fetch what you need with `message.list`.",
        ));
    }
    (lag_ms.saturating_sub(*delay_ms) >= LONGEST_CONSUMER_LAG_MS).then(|| {
        let minutes = LONGEST_CONSUMER_LAG_MS / 60_000;
        warning(
            format!("the consumer {name} is over {minutes} minutes behind the change log"),
            "Check that every lane has an owner, and that any endpoint at --webhook-url answers quickly. The consumer then catches up by itself.",
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warnings_begin_at_their_thresholds() {
        let is_low = |(free, total): (u64, u64)| {
            low_disk(Disk { data_bytes: 0, free_bytes: free << 20, total_bytes: total << 20 })
                .is_some()
        };
        assert_eq!(
            [(511, 600), (512, 600), (999, 10_000), (1000, 10_000)].map(is_low),
            [true, false, true, false]
        );
        assert_eq!([1999, 2000].map(|ms| lag(ms).is_some()), [false, true]);
        assert_eq!([89, 90].map(|count| nearly_full(count, 100).is_some()), [false, true]);
    }

    #[test]
    fn a_consumer_is_a_warning_when_it_is_far_behind_its_delay_or_fell_off() {
        let warns = |(lag_ms, fell_off)| {
            consumer(&Consumer { lag_ms, delay_ms: 1000, fell_off, ..Default::default() }).is_some()
        };
        assert_eq!([(300_999, false), (301_000, false), (0, true)].map(warns), [false, true, true]);
    }

    #[test]
    fn nodes_of_two_versions_are_a_warning() {
        let node = |version: &str| Node { id: 0, version: version.into(), ..Node::default() };
        assert_eq!(versions(&["1", "1"].map(node)), None);
        assert!(versions(&["2", "1", "2"].map(node)).unwrap().what.ends_with(": 1, 2"));
    }
}
