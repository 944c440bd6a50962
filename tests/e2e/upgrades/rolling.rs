//! A cluster under load is upgraded node by node, to a build with one more field and one more command.
//!
//! That build is this code with the example of CONTRIBUTING.md applied. `tests/next-release` makes
//! it, and `TIDINGS_TEST_NEXT_RELEASE` is its path.

use serde_json::{Value, json};

use crate::{
    cluster::harness::{ALL_ROLES, Cluster, Load, SendInterval, Senders, alone, unlimited},
    support::{Node, Setup, assert_error, eventually, run, variable},
};

const NODES: usize = 3;
/// Each of these users is also one of the [`Senders`], so their rows are rewritten all the time.
const USERS: usize = 12;

/// Restarts one node on another build. Sockets on the other two keep sending in every lane, and
/// none of their sends may be refused, not even with an error that a client would retry.
fn replace(cluster: &mut Cluster, node: usize, build: &Setup) {
    let [from, to] = [1, 2].map(|step| (node + step) % NODES);
    let load = Load::start(&cluster[from], &cluster[to], SendInterval::GENTLE);
    cluster.stop(node);
    load.wait_for_deliveries();
    cluster.setup = build.clone();
    cluster.start_again(node, ALL_ROLES);
    cluster.wait_for_convergence();
    load.wait_for_deliveries();
    assert_eq!(load.finish(&cluster[node]).refusals, 0);
}

fn set_color(node: &Node, user: usize) -> Value {
    let fields = json!({"to": format!("to{user}"), "color": format!("color{user}")});
    let mut socket = node.login(&format!("u{user}"));
    let request = socket.request("conversation.color", fields);
    socket.answer(request)
}

fn color(node: &Node, user: usize) -> Value {
    let fields = json!({"actor": format!("u{user}"), "to": format!("to{user}")});
    let response = node.api("conversation.get", &fields.to_string());
    assert_eq!(response.status, 200, "{response:?}");
    response.json()["color"].take()
}

#[test]
#[ignore = "needs TIDINGS_TEST_NEXT_RELEASE, NATS and a database"]
fn no_send_fails_and_the_new_request_waits_for_the_last_node() {
    let _machine = alone();
    let mut cluster = Cluster::start(unlimited(), &[ALL_ROLES; NODES]);
    let this = cluster.setup.clone();
    let next = this.clone().binary(&variable("TIDINGS_TEST_NEXT_RELEASE"));
    let senders = Senders::start(&cluster);
    senders.wait_for_accepts();
    assert_error(&set_color(&cluster[0], 0), "bad_request", Some("type"));

    for node in 0..NODES - 1 {
        replace(&mut cluster, node, &next);
        senders.wait_for_accepts();
        for user in 0..USERS {
            let refusal = set_color(&cluster[node], user);
            assert_error(&refusal, "unavailable", None);
            assert!(refusal["message"].as_str().unwrap().contains("upgrade"), "{refusal}");
        }
    }
    let problems = cluster[0].health()["problems"].to_string();
    assert!(problems.contains("different versions"), "{problems}");

    // Until something new is stored, even a finished upgrade can be rolled back.
    for build in [&next, &this, &next] {
        replace(&mut cluster, NODES - 1, build);
        senders.wait_for_accepts();
    }

    for user in 0..USERS {
        assert_eq!(color(&cluster[0], user), Value::Null);
        assert_eq!(set_color(&cluster[user % NODES], user)["type"], "ok");
    }
    senders.wait_for_accepts();
    // The next owner replays journal entries of the new version.
    let lost = cluster.busiest("lanes");
    cluster[lost].kill();
    cluster.wait_for_convergence();
    senders.wait_for_accepts();
    for user in 0..USERS {
        eventually("the color is kept", || color(&cluster[0], user) == format!("color{user}"));
    }
    run(this.serve().args(["--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"]))
        .assert_failed(1, "a newer Tidings wrote");
    senders.wait_for_accepts();
    senders.finish();
}
