//! Promise 7 across gateways: one budget.

use std::time::{Duration, Instant};

use serde_json::json;

use super::harness::*;
use crate::{
    quotas::accepted,
    support::{Setup, Socket, eventually},
};

const SPREAD_WITHIN: Duration = Duration::from_secs(1);

fn on_three_gateways(cluster: &Cluster, user: &str) -> [Socket; 3] {
    [0, 1, 2].map(|gateway| cluster[gateway].login(user))
}

#[test]
#[ignore = "needs NATS and a database"]
fn a_user_on_three_gateways_has_one_budget_and_a_new_quota_reaches_all_within_a_second() {
    let _machine = alone();
    let cluster = Cluster::start(Setup::default().flags("--rate 1/h --burst 25"), &[ALL_ROLES; 3]);
    let mut alice = on_three_gateways(&cluster, "alice");
    assert_eq!(accepted(&mut alice), 25);
    // Each gateway now remembers a refusal that would last an hour.
    assert_eq!(accepted(&mut alice), 0);

    let began = Instant::now();
    assert_eq!(cluster.cli(0, "quota set alice --rate 100000/s --burst 1000").code, Some(0));
    for socket in &mut alice {
        let send = json!({"to": "bob", "body": "hi"});
        eventually("she may send", || socket.call("message.send", send.clone())["type"] == "ok");
    }
    let took = began.elapsed();
    println!("the quota applied everywhere after {took:?}");
    assert!(took < SPREAD_WITHIN, "{took:?}");
    assert_eq!(accepted(&mut alice), 60);
}

#[test]
#[ignore = "needs NATS and a database"]
fn with_no_owner_to_ask_each_gateway_allows_its_share() {
    let _machine = with_others();
    let (setup, edge) =
        (Setup::default().flags("--rate 1/h --burst 30"), "--roles gateway,delivery");
    let mut cluster = Cluster::start(setup, &[edge, edge, edge, PRESENCE]);
    cluster[3].kill();
    let shares = on_three_gateways(&cluster, "alice").map(|socket| accepted(&mut [socket]));
    assert_eq!(shares, [10; 3]);

    cluster.start_again(3, PRESENCE);
    cluster.wait_for_convergence();
    let shares = on_three_gateways(&cluster, "carol").map(|socket| accepted(&mut [socket]));
    assert_eq!(shares, [20, 10, 0]);
}
