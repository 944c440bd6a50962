//! The consumers of the change log: their lag, and what they get after a stop.

use serde_json::{Value, json};

use super::{assert_line, pick};
use crate::support::{Deployment, LANES, Receiver, Setup, eventually, keys, numbered};

/// A consumer's entry in the answer of `health`.
pub fn consumer(health: &Value, name: &str) -> Value {
    let mut all = health["consumers"].as_array().into_iter().flatten();
    all.find(|one| one["name"] == name).cloned().unwrap_or_default()
}

/// One of a consumer's gauges, summed over the lanes.
pub fn over_lanes(name: &str, consumer: &str, metric: impl Fn(&str) -> u64) -> u64 {
    let series =
        |lane| format!("tidings_consumer_{name}{{consumer=\"{consumer}\",lane=\"{lane}\"}}");
    (0..LANES).map(|lane| metric(&series(lane))).sum()
}

fn health(server: &Deployment) -> Value {
    server.cli("health --json").json()
}

#[test]
fn a_stopped_consumer_shows_its_lag_and_misses_nothing_over_a_crash() {
    const SENT: usize = 1500;
    let receiver = Receiver::start();
    // No call is answered, so the consumer stops reading once its memory is full.
    receiver.answer(|_| None);
    let mut server = receiver.for_webhooks("--webhook-events message --webhook-timeout 1h").start();
    server.login("alice").say_all("bob", &numbered(0..SENT));
    let shows_its_lag = |server: &Deployment| {
        eventually("health and the metrics show the same lag", || {
            let shown = consumer(&health(server), "webhooks");
            let gauge = |name| over_lanes(name, "webhooks", |series| server.metric(series));
            shown["lag"].as_u64() >= Some(SENT as u64 - 1100)
                && shown["lag"] == gauge("lag")
                && shown["lag_ms"].as_u64() >= Some(1000)
                && gauge("lag_seconds") >= 1
        });
    };
    shows_its_lag(&server);
    assert_line(&server.cli("health").stdout, "changes unread, the oldest for");
    server.kill_and_restart();
    shows_its_lag(&server);

    receiver.answer_all(200);
    assert_eq!(keys(&receiver.wait("message", SENT)), numbered(0..SENT));
    eventually("no lag is left", || {
        pick(&health(&server)["consumers"], &["name", "lag", "lag_ms", "missed"])
            == json!([["push", 0, 0, 0], ["search", 0, 0, 0], ["webhooks", 0, 0, 0]])
            && over_lanes("lag", "webhooks", |series| server.metric(series)) == 0
    });
    assert_line(&server.cli("health").stdout, "Consumer: webhooks has 0 changes unread");
}

#[test]
fn webhooks_that_are_switched_off_raise_no_alarm_and_get_nothing_from_that_time() {
    let receiver = Receiver::start();
    let (on, off) = (receiver.for_webhooks("--webhook-events message"), Setup::default());
    let mut server = off.clone().start();
    let restart_and_say = |server: &mut Deployment, setup: &Setup, key: &str| {
        server.stop();
        server.setup = setup.clone();
        server.start_again();
        server.login("alice").say("bob", key);
    };
    server.login("alice").say("bob", "before");
    receiver.answer_all(500);
    restart_and_say(&mut server, &on, "waiting");
    eventually("it fails", || server.webhooks()["failure"].is_string());
    let warnings = |server: &Deployment| server.output().matches("webhooks fail").count();
    server.stop();
    let before_the_restart = warnings(&server);
    server.start_again();
    eventually("the new process warns too", || warnings(&server) > before_the_restart);

    restart_and_say(&mut server, &off, "between");
    eventually("nothing warns", || {
        let health = health(&server);
        pick(&health["consumers"], &["name"]) == json!([["push"], ["search"]])
            && !health["problems"].to_string().contains("webhooks")
    });
    assert_line(
        &server.cli("health").stdout,
        "Webhooks: 1 waiting, 0 dropped; they are switched off",
    );

    receiver.answer_all(200);
    restart_and_say(&mut server, &on, "after");
    receiver.wait("message", 2);
    eventually("nothing waits", || {
        server.webhooks() == json!({"backlog": 0, "unchecked": 0, "dropped": 0})
    });
    assert_eq!(keys(&receiver.taken("message")), ["waiting", "after"]);
}
