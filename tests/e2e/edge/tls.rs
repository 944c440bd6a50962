//! The listeners over TLS, and the clients that reach them.

use std::{fs, io::Write, os::unix::fs::symlink, process::Command, time::Duration};

use serde_json::json;
use tidings_client::{Config, Error};

use super::{
    authority::Authority,
    logged, read, refusals,
    visitor::{Visitor, assert_closed, dial},
};
use crate::operations::reload;
use crate::support::{
    API_KEY, Deployment, JWT_SECRET, Keyspace, LANES, Node, Port, Setup,
    app::{App, accepted, finish},
    eventually, get, run, tidings, token,
};

fn flags(authority: &Authority, folder: &str) -> String {
    let folder = authority.path(folder);
    format!("--tls-cert {0}/cert.pem --tls-key {0}/key.pem", folder.display())
}

#[test]
fn the_certificate_follows_its_files_and_no_connection_notices() {
    let authority = Authority::new();
    let [first, second, third] = [(); 3].map(|()| authority.issue());
    // As in Kubernetes, the files are behind a link that is swapped.
    let publish = |folder| {
        symlink(folder, authority.path("next")).unwrap();
        fs::rename(authority.path("next"), authority.path("live")).unwrap();
    };
    first.write(&authority.path("first"));
    publish("first");
    let mut server = Deployment::with(&flags(&authority, "live"));
    let nodes: Vec<_> = (0..server.node_count()).map(|_| server.address()).collect();
    let visit = |node| Visitor::secure(1, node, &authority).unwrap();
    let serves = |der: &[u8]| nodes.iter().all(|node| visit(*node).certificate == der);
    assert!(serves(&first.der) && server.output().contains("Clients: wss://"));
    let mut alice = visit(nodes[0]).upgrade(&[]).login("alice");

    second.write(&authority.path("second"));
    publish("second");
    eventually("the second certificate is served", || serves(&second.der));
    logged(&server, "reloaded the TLS certificate");

    let cert = authority.path("live/cert.pem");
    let cut_short = &third.chain[..third.chain.len() - 100];
    for (text, why) in [(cut_short, "it is cut short"), (&third.chain, "it is not the key of")] {
        fs::write(&cert, text).unwrap();
        reload(&mut server);
        assert_eq!(server.output().matches(why).count(), nodes.len());
        assert!(serves(&second.der));
        assert_eq!(server.metric("tidings_tls_files_unusable"), nodes.len() as u64);
    }

    // As an editor on Windows saves them.
    for (name, text) in [("live/cert.pem", &third.chain), ("live/key.pem", &third.key)] {
        fs::write(authority.path(name), format!("\u{feff}{}", text.replace('\n', " \r\n")))
            .unwrap();
    }
    reload(&mut server);
    assert!(serves(&third.der) && server.metric("tidings_tls_files_unusable") == 0);
    let reloads = server.metric("tidings_tls_reloads_total");
    assert_eq!(reloads, 2 * nodes.len() as u64);

    alice.assert_works();
    server.signal("TERM");
    assert_eq!(alice.next("no such frame"), Err(1012));
    assert!(!server.output().contains(third.key.lines().nth(1).unwrap()));
}

#[test]
fn a_certificate_outside_its_dates_is_named_until_it_is_renewed() {
    const EXPIRED: &str = "the certificate in --tls-cert expired at 2020-01-01T00:00:00Z";
    let authority = Authority::new();
    authority.issue_for(2019..2020).write(&authority.path("live"));
    let flags = flags(&authority, "live");
    run(tidings().args(["config", "check"]).args(flags.split(' '))).assert_failed(0, EXPIRED);
    let mut server = Deployment::with(&flags);
    assert_eq!(logged(&server, EXPIRED), server.node_count());
    let health = server.cli("health");
    assert!(health.code == Some(1) && health.stdout.contains(EXPIRED), "{health:?}");

    let seconds = |server: &Deployment, name: &str| {
        server
            .node(0)
            .metric(&format!(r#"tidings_certificate_{name}_seconds{{setting="tls_cert"}}"#))
    };
    assert_eq!(seconds(&server, "expiry_timestamp"), 1_577_836_800);
    assert_eq!(seconds(&server, "lifetime"), 365 * 86_400);

    authority.issue_for(3000..3001).write(&authority.path("live"));
    reload(&mut server);
    logged(&server, "the certificate in --tls-cert is not valid before 3000-01-01");
    assert_eq!(seconds(&server, "expiry_timestamp"), 32_535_216_000);

    authority.issue_for(2019..2020).write(&authority.path("live"));
    reload(&mut server);
    logged(&server, "it has expired, and the one in use has not");
    assert_eq!(seconds(&server, "expiry_timestamp"), 32_535_216_000);

    authority.issue_expiring_in(Duration::from_secs(86_400)).write(&authority.path("live"));
    reload(&mut server);
    let health = server.cli("health");
    assert!(
        health.code == Some(0) && health.stdout.contains("--tls-cert expires at"),
        "{health:?}"
    );
    authority.issue().write(&authority.path("live"));
    reload(&mut server);
    assert!(!server.cli("health").stdout.contains("--tls-cert"));
}

#[test]
fn the_settings_of_the_edge_page_serve_clients_and_turn_away_the_rest() {
    let authority = Authority::new();
    authority.issue().write(&authority.path("live"));
    let page = read("docs/edge.md");
    let settings = page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let file = authority.path("tidings.toml");
    fs::write(&file, settings).unwrap();
    let server = Deployment::with(&format!(
        "--config {} {} --hello-timeout 3s --handshake-rate 1/h --handshake-burst 2",
        file.display(),
        flags(&authority, "live"),
    ));
    let node = server.address();
    let mut half_a_handshake = dial(1, node);
    half_a_handshake.write_all(&[22, 3, 1]).unwrap();
    let stalled = [dial(1, node), half_a_handshake];

    let from = |origin: &[&str]| Visitor::secure(1, node, &authority).unwrap().upgrade(origin);
    from(&[]).admitted();
    from(&["Origin: https://app.example.com"]).admitted();
    from(&["Origin: https://7.preview.example.com"]).admitted();
    for origin in
        ["Origin: https://\u{9b}.example", "Origin: http://app.example.com", "Origin: null"]
    {
        let answer = from(&[origin]);
        assert_eq!((answer.status, &answer.body["code"]), (403, &json!("forbidden")));
    }
    assert_eq!(refusals(&server, "origin"), 3);
    assert_eq!(logged(&server, r#"refusing a page from "https://\u{9b}.example""#), 1);

    let allowed = [(); 3].map(|()| Visitor::secure(2, node, &authority).is_ok());
    assert_eq!((allowed, refusals(&server, "handshakes")), ([true, true, false], 1));

    let plain = get(node, "/readyz", &[]);
    assert!(plain.status == 400 && plain.text.contains("wss://"), "{plain:?}");
    stalled.into_iter().for_each(assert_closed);
    eventually("the three are counted", || {
        server.metric("tidings_tls_handshake_failures_total") == 3
    });
}

#[test]
fn the_rust_client_and_the_chat_reach_a_server_that_they_trust() {
    let authority = Authority::new();
    authority.issue().write(&authority.path("live"));
    let server = Deployment::with(&flags(&authority, "live"));
    let url = || format!("wss://{}/v1/ws", server.address());
    let config = |user| Config::new(url(), token(user));

    // Many TLS records each, and more in all than a socket's buffers hold at first.
    let long: Vec<_> = (0..20).map(|number| format!("{number:x>30000}")).collect();
    let [alice, mut bob] =
        ["alice", "bob"].map(|user| App::synced(config(user).authorities(authority.pem())));
    accepted(alice.queue("bob", &long));
    assert_eq!(bob.texts(long.len()), long);
    let failure = |config: Config| finish(config.connect()).err().unwrap();
    let stranger = failure(config("bob").authorities(Authority::new().pem()));
    assert!(matches!(&stranger, Error::Network(why) if why.contains("certificate")), "{stranger}");
    assert!(matches!(failure(config("bob").authorities("no PEM")), Error::Invalid(_)));
    let unencrypted = Config::new(server.url(), token("bob")).authorities(authority.pem());
    assert!(matches!(failure(unencrypted), Error::Invalid(_)));

    let chat = |trust: &dyn Fn(&mut Command) -> &mut Command| {
        let mut chat = tidings();
        chat.args(["chat", "carol", "--to", "alice", "--jwt-secret", JWT_SECRET, "--url", &url()]);
        run(trust(chat.env_remove("SSL_CERT_DIR")))
    };
    accepted(alice.queue("carol", &["one".into()]));
    let given = chat(&|chat| chat.arg("--ca").arg(authority.path("ca.pem")));
    assert!(given.code == Some(0) && given.stdout.contains("alice: one"), "{given:?}");
    accepted(alice.queue("carol", &["two".into()]));
    let systems = chat(&|chat| chat.env("SSL_CERT_FILE", authority.path("ca.pem")));
    assert!(systems.code == Some(0) && systems.stdout.contains("alice: two"), "{systems:?}");
    let other = Authority::new();
    chat(&|chat| chat.env("SSL_CERT_FILE", other.path("ca.pem"))).assert_failed(3, "certificate");
    chat(&|chat| chat.arg("--ca").arg(other.path("none.pem"))).assert_failed(2, "--ca");
}

/// One node in either mode, since a [`Deployment`] would give both of its nodes the same port.
#[test]
fn the_admin_routes_can_be_served_over_tls_too() {
    let (authority, port) = (Authority::new(), Port::reserve());
    authority.issue().write(&authority.path("live"));
    let mut serve = Setup::default().flags(&flags(&authority, "live")).serve();
    serve.arg(format!("--admin-tls-listen={}", port.address));
    let is_cluster = std::env::var("TIDINGS_TEST_MODE").is_ok_and(|mode| mode == "cluster");
    let keyspace = is_cluster.then(Keyspace::empty);
    match &keyspace {
        Some(keyspace) => serve.envs(keyspace.variables()).arg(format!("--lanes={LANES}")),
        None => serve.arg("--data").arg(authority.path("data")),
    };
    let mut node = Node::reserve();
    node.spawn(serve);
    node.wait_until_ready();

    let health = |headers: &[&str]| {
        Visitor::secure(1, port.address, &authority).unwrap().get("/v1/admin/health", headers)
    };
    assert_eq!(health(&[&format!("Authorization: Bearer {API_KEY}")]).body["ready"], true);
    assert_eq!(health(&[]).status, 401);
    assert_eq!(get(port.address, "/metrics", &[]).status, 400);
}
