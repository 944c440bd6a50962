//! Tokens that expire.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering},
};

use tidings_client::{Error, TokenSource, Update};
use tidings_protocol::close;

use super::{hasty, is_disconnected};
use crate::support::{
    Deployment,
    app::{App, accepted, finish},
    eventually, now_ms, numbered, sign, token, token_until,
};

/// A callback that is told how often it was called before.
fn counting(
    issue: impl Fn(usize) -> Result<String, &'static str> + Send + Sync + 'static,
) -> (TokenSource, Arc<AtomicUsize>) {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let fetch = move || std::future::ready(issue(counter.fetch_add(1, Ordering::SeqCst)));
    (TokenSource::callback(fetch), calls)
}

fn seconds_from_now(seconds: u64) -> u64 {
    now_ms() / 1000 + seconds
}

fn wait_past(unix_seconds: u64) {
    eventually("the token has expired", || now_ms() > (unix_seconds + 1) * 1000);
}

#[test]
fn a_token_is_refreshed_on_the_same_connection() {
    let server = Deployment::start();
    let expiry = seconds_from_now(10);
    let (tokens, calls) =
        counting(move |call| Ok(if call == 0 { token_until("bob", expiry) } else { token("bob") }));
    let mut bob = App::synced(hasty(server.url(), tokens));
    wait_past(expiry);
    accepted(bob.queue("alice", &numbered(0..1)));
    bob.texts(1);
    assert_eq!((bob.count(is_disconnected), calls.load(Ordering::SeqCst)), (0, 2));
}

#[test]
fn a_token_that_expires_while_disconnected_is_replaced() {
    let mut server = Deployment::start();
    let expiry = seconds_from_now(5);
    let backend_is_down = AtomicBool::new(true);
    let (tokens, _) = counting(move |call| match call {
        _ if now_ms() / 1000 < expiry => Ok(token_until("bob", expiry)),
        _ if backend_is_down.swap(false, Ordering::SeqCst) => Err("the app's backend is down"),
        _ => Ok(token("bob")),
    });
    let mut bob = App::synced(hasty(server.url(), tokens));
    server.kill();
    wait_past(expiry);
    server.start_again();
    server.login("alice").say_all("bob", &numbered(0..3));

    assert_eq!(bob.texts(3), numbered(0..3));
    let expired = |update: &Update| {
        use {Error::ClosedByServer, close::TOKEN_EXPIRED};
        matches!(
            update,
            Update::Disconnected { cause: ClosedByServer { code: TOKEN_EXPIRED, .. }, .. }
        )
    };
    let no_token =
        |update: &Update| matches!(update, Update::Disconnected { cause: Error::Token(_), .. });
    assert_eq!([bob.count(expired), bob.count(no_token)], [1, 1]);
}

#[test]
fn a_fixed_token_that_is_forged_or_expired_ends_the_client() {
    let server = Deployment::start();
    let forged = sign("another secret", &serde_json::json!({"sub": "bob", "exp": u32::MAX}));
    for (token, expected) in
        [(forged, close::BAD_TOKEN), (token_until("bob", 1), close::TOKEN_EXPIRED)]
    {
        let sent = finish(async { hasty(server.url(), token).start()?.0.send("alice", &1).await });
        assert!(
            matches!(sent, Err(Error::ClosedByServer { code, .. }) if code == expected),
            "{sent:?}"
        );
    }
}

#[test]
fn queued_sends_never_go_out_as_another_user() {
    let mut server = Deployment::start();
    let expiry = seconds_from_now(5);
    let (tokens, _) = counting(move |_| {
        Ok(if now_ms() / 1000 < expiry { token_until("bob", expiry) } else { token("eve") })
    });
    let bob = App::synced(hasty(server.url(), tokens));
    server.kill();
    let sending = bob.client.send("alice", &"from bob");
    wait_past(expiry);
    server.start_again();
    assert!(matches!(finish(sending), Err(Error::Invalid(_))));
    server.login("alice").exactly(0);
}
