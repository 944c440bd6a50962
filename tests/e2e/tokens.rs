//! Who gets in, and for how long.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use crate::support::{
    Deployment, JWT_SECRET, assert_error, keys, now_ms, sign, token, token_until,
};

const OTHER_SECRET: &str = "a-secret-that-the-server-does-not-know";

fn in_seconds(seconds: u64) -> u64 {
    now_ms() / 1000 + seconds
}

#[test]
fn a_bad_token_ends_the_connection_for_good_and_nothing_behind_it_is_done() {
    let server = Deployment::start();
    let exp = in_seconds(600);
    let encode = |part: Value| URL_SAFE_NO_PAD.encode(part.to_string());
    let claims = encode(json!({"sub": "alice", "exp": exp}));
    let genuine = token("mallory");
    let [header, _, signature] = genuine.split('.').collect::<Vec<_>>()[..] else { panic!() };

    for (fault, token) in [
        ("empty", String::new()),
        ("not a token", "a.b.c".to_owned()),
        ("forged", sign(OTHER_SECRET, &json!({"sub": "alice", "exp": exp}))),
        ("forged and expired", sign(OTHER_SECRET, &json!({"sub": "alice", "exp": 1}))),
        ("altered", format!("{header}.{claims}.{signature}")),
        ("no signature", format!("{header}.{claims}.")),
        ("unsigned", format!("{}.{claims}.", encode(json!({"alg": "none"})))),
        ("other algorithm", format!("{}.{claims}.{signature}", encode(json!({"alg": "RS256"})))),
        ("no expiry", sign(JWT_SECRET, &json!({"sub": "alice"}))),
        ("expiry in milliseconds", sign(JWT_SECRET, &json!({"sub": "alice", "exp": exp * 1000}))),
        (
            "issued in milliseconds",
            sign(JWT_SECRET, &json!({"sub": "alice", "exp": exp, "iat": exp * 1000})),
        ),
        ("issued later", sign(JWT_SECRET, &json!({"sub": "alice", "exp": exp, "iat": exp - 1}))),
        ("no user", sign(JWT_SECRET, &json!({"exp": exp}))),
        ("empty user", token("")),
        ("overlong user", token(&"x".repeat(129))),
    ] {
        let mut socket = server.socket();
        let hello = socket.request("hello", json!({"token": token}));
        socket.start_saying("bob", "smuggled");
        assert_error(&socket.answer(hello), "unauthorized", None);
        assert_eq!(socket.close_code(), 4500, "{fault}");
    }
    server.login("bob").exactly(0);
}

#[test]
fn a_token_that_expires_closes_the_socket_and_a_new_one_catches_up() {
    let server = Deployment::start();
    let expiry = in_seconds(4);
    let short = json!({"token": token_until("bob", expiry)});
    let [mut asleep, mut awake] = [(); 2].map(|()| server.login_with("bob", short.clone()));
    let later = in_seconds(600);
    let refreshed = awake.ok("token.refresh", json!({"token": token_until("bob", later)}));
    assert_eq!(refreshed["expires_at"], later * 1000);
    let answered_at = later * 1000 - refreshed["expires_in_ms"].as_u64().unwrap();
    assert!((now_ms() - 60_000..=now_ms()).contains(&answered_at));

    assert_eq!(asleep.close_code(), 4001);
    assert!(now_ms() + 100 >= expiry * 1000, "closed before the token had expired");
    server.login("alice").say("bob", "missed");
    assert_eq!(keys(&awake.exactly(1)), ["missed"]);

    let mut stale = server.socket();
    assert_error(&stale.call("hello", short), "unauthorized", None);
    assert_eq!(stale.close_code(), 4001);
    let mut woken = server.login_with("bob", json!({"cursor": asleep.cursor()}));
    assert_eq!(keys(&woken.exactly(1)), ["missed"]);
}

#[test]
fn a_refresh_needs_a_good_token_of_the_same_user() {
    let server = Deployment::start();
    let mut alice = server.login("alice");
    let forged = sign(OTHER_SECRET, &json!({"sub": "alice", "exp": in_seconds(600)}));
    for token in [token("bob"), forged, token_until("alice", 1)] {
        assert_error(&alice.call("token.refresh", json!({"token": token})), "unauthorized", None);
    }
    alice.say("carol", "still me");
    assert_eq!(alice.exactly(1)[0]["from"], "alice");
}

#[test]
fn an_expiry_at_the_end_of_time_does_no_harm() {
    let server = Deployment::start();
    server.login_with("alice", json!({"token": token_until("alice", 253_402_300_799)})).barrier();
    let refusal = server.socket().call("hello", json!({"token": token_until("alice", u64::MAX)}));
    assert_error(&refusal, "unauthorized", Some("token"));
}

#[test]
fn hello_comes_first_and_only_once() {
    let server = Deployment::start();
    let mut socket = server.socket();
    for (r#type, fields) in [
        ("message.send", json!({"to": "bob", "body": 1})),
        ("message.list", json!({"to": "bob"})),
        ("presence.watch", json!({"users": ["bob"]})),
        ("token.refresh", json!({"token": token("alice")})),
    ] {
        assert_error(&socket.call(r#type, fields), "unauthorized", None);
    }
    let mut alice = socket.login("alice", json!({}));
    assert_error(&alice.call("hello", json!({"token": token("bob")})), "bad_request", None);
    alice.say("carol", "still me");
    assert_eq!(alice.exactly(1)[0]["from"], "alice");
}
