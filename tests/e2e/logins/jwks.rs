//! Public keys from a JWKS: rotation, floods and outages.

use std::{fs, time::Instant};

use serde_json::json;
use tempfile::NamedTempFile;

use super::{
    BAD_TOKEN, EXPIRED, TRY_LATER, assert_admits, assert_closes, hello, issued,
    key_server::{KeyServer, URL_SECRET},
    signer::{Signer, encode, weak_modulus, with},
};
use crate::support::{Deployment, JWT_SECRET, Setup, assert_error, eventually, sign};

fn setup(jwks: &KeyServer, flags: &str) -> Setup {
    let setup = Setup::default().unlimited().flags("--jwt-issuer provider --jwt-audience app");
    setup.env("TIDINGS_JWKS_URL", &jwks.url()).flags(flags)
}

/// Waits until every node closes with this code, or with `None` admits the token.
#[track_caller]
fn await_verdict(server: &Deployment, token: &str, code: Option<u16>) {
    eventually(&format!("every node answers {code:?}"), || {
        (0..server.node_count()).all(|_| hello(server, token).err().map(|(code, _)| code) == code)
    });
}

#[test]
fn a_new_key_works_at_once_and_unknown_keys_cannot_flood_the_publisher() {
    const COOLDOWN_MS: usize = 150;
    let [rsa, p256, edwards, other] =
        [Signer::rsa, Signer::p256, Signer::ed25519, Signer::p256].map(|make| make());
    let unusable = [
        with(rsa.jwk("weak"), json!({"n": encode(weak_modulus())})),
        with(rsa.jwk("exponent of one"), json!({"e": "AQ"})),
        with(rsa.jwk("other algorithm"), json!({"alg": "PS256"})),
        with(other.jwk("for encryption"), json!({"use": "enc"})),
        with(other.jwk("for deriving"), json!({"use": null, "key_ops": ["deriveKey"]})),
        with(other.jwk("other curve"), json!({"crv": "secp256k1"})),
        with(other.jwk("off the curve"), json!({"y": "AQAB"})),
        with(other.jwk("private"), json!({"d": "AQAB"})),
        json!({"kty": "oct", "kid": "shared", "k": encode([7; 32])}),
        json!({"kty": 5}),
        json!("junk"),
    ];
    let padded_modulus = encode([&[0], rsa.modulus()].concat()) + "=";
    let usable = [
        with(rsa.jwk("rsa"), json!({"n": padded_modulus, "alg": null, "x5c": ["unread"]})),
        p256.jwk("p256"),
        with(edwards.jwk(""), json!({"kid": null})),
    ];
    let jwks = KeyServer::publishing(&[&unusable[..], &usable].concat());
    let authority = NamedTempFile::new().unwrap();
    fs::write(&authority, jwks.new_certificate()).unwrap();
    let server = setup(&jwks, &format!("--jwks-refresh 1h --jwks-cooldown {COOLDOWN_MS}ms"))
        .env("TIDINGS_BACKEND_CA", authority.path().to_str().unwrap())
        .start();
    let nodes = server.node_count();
    eventually("the keys are cached", || server.metric("tidings_jwks_keys") == 3 * nodes as u64);

    for (key, kid) in [(&rsa, "rsa"), (&p256, "p256"), (&edwards, "any")] {
        assert_admits(&server, &key.issue(kid), "alice");
        assert_admits(&server, &key.sign(json!({}), issued()), "alice");
    }
    assert_admits(&server, &sign(JWT_SECRET, &issued()), "alice");
    assert_closes(&server, &other.issue("p256"), BAD_TOKEN, "`kid` names");
    assert_closes(&server, &p256.issue("rsa"), BAD_TOKEN, "`kid` names");
    let slept_through = other.sign(json!({"kid": "long gone"}), with(issued(), json!({"exp": 1})));
    assert_closes(&server, &slept_through, EXPIRED, "expired");
    assert_eq!(jwks.fetches(), nodes, "none of these needs a fetch");
    assert_closes(&server, &other.issue("for encryption"), BAD_TOKEN, "any public key");

    let (began, before) = (Instant::now(), jwks.fetches());
    for _ in 0..3 {
        let mut flood: Vec<_> = (0..30).map(|_| server.socket()).collect();
        for socket in &mut flood {
            let kid = rand::random::<u64>().to_string();
            socket.request("hello", json!({"token": other.issue(&kid)}));
        }
        flood.iter_mut().for_each(|socket| assert_eq!(socket.close_code(), BAD_TOKEN));
    }
    let fetches = jwks.fetches() - before;
    let allowed = nodes * (began.elapsed().as_millis() as usize / COOLDOWN_MS + 1);
    assert!((3..=allowed).contains(&fetches), "{fetches} fetches, and {allowed} are allowed");

    // Each of these comes in the cooldown after the fetch before it.
    for kid in [json!("second"), json!(null)] {
        let key = Signer::p256();
        jwks.publish(&[with(key.jwk(""), json!({"kid": kid}))]);
        assert_admits(&server, &key.sign(json!({"kid": kid}), issued()), "alice");
    }
    let many: Vec<_> = (0..9).map(|kid| other.jwk(&kid.to_string())).collect();
    jwks.publish(&many);
    assert_admits(&server, &other.issue("8"), "alice");
    assert_closes(&server, &other.sign(json!({}), issued()), BAD_TOKEN, "too many keys");

    jwks.new_certificate();
    jwks.publish(&[edwards.jwk("from an impostor")]);
    assert_closes(&server, &edwards.issue("from an impostor"), TRY_LATER, "cannot fetch");

    let log = server.output();
    for line in ["entry 1 is skipped: an RSA key must have 2048", "certificate"] {
        assert!(log.contains(line), "no {line:?} in {log}");
    }
    assert!(!log.contains(URL_SECRET), "{log}");
}

#[test]
fn a_new_key_in_a_long_cooldown_is_asked_to_come_back() {
    let [old, new] = [(); 2].map(|()| Signer::ed25519());
    let jwks = KeyServer::publishing(&[old.jwk("old")]);
    let server = setup(&jwks, "--jwks-refresh 1h --jwks-cooldown 1h").start();
    assert_admits(&server, &old.issue("old"), "alice");
    jwks.publish(&[new.jwk("new")]);
    assert_closes(&server, &new.issue("new"), TRY_LATER, "cannot fetch");
    assert_eq!(jwks.fetches(), server.node_count());
}

#[test]
fn an_outage_makes_no_token_bad_and_a_removed_key_stops_working() {
    let began = Instant::now();
    let [old, new] = [(); 2].map(|()| Signer::ed25519());
    let (old_token, new_token) = (old.issue("old"), new.issue("new"));
    let jwks = KeyServer::down();
    let setup = setup(&jwks, "--jwks-refresh 50ms --log-level trace");
    let server = setup.without("TIDINGS_JWT_SECRET").start();
    let nodes = server.node_count();
    assert_closes(&server, &old_token, TRY_LATER, "cannot fetch");
    assert!(server.metric("tidings_jwks_failures_total") >= nodes as u64);

    jwks.publish(&[old.jwk("old")]);
    jwks.listen();
    await_verdict(&server, &old_token, None);
    let mut socket = server.login_with("", json!({"token": old_token}));

    let elsewhere = KeyServer::publishing(&[new.jwk("new")]);
    let new_set = json!({"keys": [new.jwk("new")]}).to_string();
    for (status, body) in [
        ("500 Broken", &*new_set),
        (&format!("302 Moved\r\nLocation: {}", elsewhere.url()), ""),
        ("200 OK", "<html>Please log in</html>"),
        ("200 OK", r#"{"jwks_uri": "this is the discovery document"}"#),
        ("200 OK", &(new_set.clone() + &" ".repeat(256 * 1024))),
    ] {
        jwks.answer(status, body);
        let before = jwks.fetches();
        eventually("a node has had this answer", || jwks.fetches() > before + nodes);
        assert_admits(&server, &old_token, "alice");
        assert_closes(&server, &new_token, TRY_LATER, "cannot fetch");
    }
    assert_error(&socket.call("token.refresh", json!({"token": new_token})), "unavailable", None);

    jwks.hang();
    let before = jwks.fetches();
    eventually("a fetch hangs", || jwks.fetches() > before);
    assert_admits(&server, &old_token, "alice");
    // Only the time limit can end the fetches that hang.
    jwks.publish(&[new.jwk("new")]);
    await_verdict(&server, &old_token, Some(BAD_TOKEN));
    socket.ok("token.refresh", json!({"token": new_token}));

    jwks.publish(&[]);
    await_verdict(&server, &new_token, Some(TRY_LATER));
    socket.barrier();

    let log = server.output();
    let warnings = log.matches("cannot get keys from --jwks-url").count();
    let allowed = nodes * (began.elapsed().as_secs() as usize / 60 + 1);
    assert!((nodes..=allowed).contains(&warnings), "{warnings} warnings");
    assert!(!log.contains(URL_SECRET) && !log.contains(&old_token));
}
