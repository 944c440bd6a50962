//! Whom a plain listener turns away. Each node counts for itself, so a test keeps to one.

use std::time::Duration;

use tidings_client::{Config, Error};

use super::{
    logged, refusals,
    visitor::{Visitor, assert_closed, dial},
};
use crate::support::{Deployment, app::finish, eventually, token};

#[test]
fn an_address_holds_only_so_many_connections_whoever_it_claims_to_be() {
    let server = Deployment::with(
        "--connections-per-address 2 --trusted-proxies 127.0.0.8/30 --hello-timeout 5m \
         --handshake-rate 1000/s",
    );
    let node = server.address();
    let direct = |host| Visitor::plain(host, node).upgrade(&[]);
    let claiming = |host, client: &str| {
        Visitor::plain(host, node).upgrade(&[&format!("X-Forwarded-For: {client}")])
    };

    // A socket counts before it has sent a byte.
    let (silent, mut alice) = (dial(2, node), direct(2).login("alice"));
    assert_eq!(direct(2).assert_limited("too many connections"), 5);
    for claim in ["192.0.2.1", "127.0.0.1", "127.0.0.9"] {
        claiming(2, claim).assert_limited("too many connections");
    }
    for probe in ["/healthz", "/readyz"] {
        assert_eq!(Visitor::plain(2, node).get(probe, &[]).status, 200);
    }
    assert_eq!(refusals(&server, "connections"), 4);
    assert_eq!(logged(&server, "refusing 127.0.0.2, which is over --connections-per-address"), 1);
    assert_eq!(logged(&server, "ignoring X-Forwarded-For from 127.0.0.2"), 1);
    alice.assert_works();
    let _neighbour_and_exempt = [3, 1, 1, 1].map(|host| direct(host).admitted());
    drop(silent);
    eventually("the address has room again", || direct(2).status == 101);

    // Sockets that wait for their refusal are bounded too.
    let _stalled: Vec<_> = (0..2 + 64).map(|_| dial(4, node)).collect();
    assert_closed(dial(4, node));

    // A client is the same through any of the proxies, and anywhere in its /64.
    let held = [claiming(9, "2001:db8::1"), claiming(10, "2001:db8::2, 127.0.0.11")];
    let held = held.map(|answer| answer.admitted());
    claiming(9, "192.0.2.1, 2001:db8::3").assert_limited("too many connections");
    let _others = ["2001:db8:0:1::1", "192.0.2.1"].map(|client| claiming(9, client).admitted());
    claiming(9, "::ffff:127.0.0.4").assert_limited("too many connections");
    drop(held);
    eventually("the client has room again", || claiming(9, "2001:db8::3").status == 101);
}

#[test]
fn of_two_clients_of_a_proxy_only_the_one_that_floods_is_limited() {
    let server = Deployment::with(
        "--handshake-rate 1/h --handshake-burst 3 --trusted-proxies 127.0.0.9 --exempt-addresses=",
    );
    let node = server.address();
    let proxied =
        |client| Visitor::plain(9, node).upgrade(&[&format!("X-Forwarded-For: {client}")]);

    let flood: Vec<_> = (0..20).map(|_| proxied("192.0.2.1").status).collect();
    assert_eq!(flood, [&[101; 3][..], &[429; 17]].concat());
    assert!((3000..=3600).contains(&proxied("192.0.2.1").assert_limited("too often")));
    proxied("192.0.2.2").login("quiet").assert_works();
    assert_eq!(Visitor::plain(9, node).get("/readyz", &[]).status, 200);
    assert_eq!(refusals(&server, "handshakes"), 18);
    assert_eq!(logged(&server, "refusing 192.0.2.1, which is over --handshake-rate"), 1);

    // Nobody is exempt here, and the Rust client learns how long to wait.
    let connect = || finish(Config::new(format!("ws://{node}/v1/ws"), token("bob")).connect());
    (0..3).for_each(|_| drop(connect().unwrap()));
    let Err(Error::Refused(refusal)) = connect() else { panic!("the fourth was not refused") };
    let wait = Duration::from_millis(refusal.retry_after_ms.unwrap());
    assert!((3000..=3600).contains(&wait.as_secs()), "{refusal:?}");

    // By default, a page of any site may connect.
    Visitor::plain(2, node).upgrade(&["Origin: https://anywhere.example"]).admitted();
}

#[test]
fn a_proxy_on_this_machine_does_not_pass_its_exemption_on_to_its_clients() {
    let server = Deployment::with("--connections-per-address 1 --hello-timeout 5m");
    let node = server.address();
    let proxied =
        |client| Visitor::plain(1, node).upgrade(&[&format!("X-Forwarded-For: {client}")]);
    let _held = ["192.0.2.1", "192.0.2.2"].map(|client| proxied(client).admitted());
    for client in ["192.0.2.1", "127.0.0.1, 192.0.2.1", "192.0.2.1, 127.0.0.1"] {
        proxied(client).assert_limited("too many connections");
    }
    let _local = [(); 2].map(|()| Visitor::plain(1, node).upgrade(&[]).admitted());
    assert!(!server.output().contains("sent no X-Forwarded-For"));
}
