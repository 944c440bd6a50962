//! Every send settles, once and in order.

use std::time::Duration;

use futures_util::FutureExt;
use serde_json::json;
use tidings_client::{Error, Update};
use tidings_protocol::{
    ErrorCode, Json,
    limits::{BODY_BYTES, FRAME_BYTES, NESTING},
    request::{MessageList, MessageSend, SettingsGet},
};

use super::{config, is_disconnected};
use crate::support::{
    Deployment, Proxy, Traffic,
    app::{App, accepted, finish, texts},
    eventually, numbered,
};

#[track_caller]
fn refusal<T>(call: impl Future<Output = Result<T, Error>>) -> ErrorCode {
    match finish(call).err() {
        Some(Error::Refused(refusal)) => refusal.code,
        other => panic!("not refused: {other:?}"),
    }
}

#[test]
fn thousands_of_throttled_sends_keep_their_order_and_their_connection() {
    let server = Deployment::with("--rate 1000/s --burst 20");
    let mut alice = App::synced(config(server.url(), "alice"));
    let lines = numbered(0..1500);
    let send = |line| ["bob", "carol"].map(|to| alice.client.send(to, &json!({"text": line})));
    let seqs = accepted(lines.iter().flat_map(send).collect());
    assert_eq!(seqs, (1..=1500).flat_map(|seq| [seq, seq]).collect::<Vec<_>>());

    alice.texts(3000);
    assert_eq!(alice.count(|update| matches!(update, Update::Throttled { .. })), 1);
    assert_eq!(alice.count(is_disconnected), 0);
    for peer in ["bob", "carol"] {
        assert_eq!(texts(&server.login(peer).history("alice")), lines);
    }
}

#[test]
fn first_messages_that_wait_for_the_reach_quota_hold_up_no_other_conversation() {
    let server = Deployment::with("--quota reach=1/h:1");
    let alice = App::synced(config(server.url(), "alice"));
    let send = |to: &str| alice.client.send(to, &json!({"text": "hi"}));
    assert_eq!(accepted(vec![send("bob")]), [1]);
    let mut held = Vec::from_iter(numbered(0..30).iter().map(|stranger| send(stranger)));
    assert_eq!(accepted(vec![send("bob"), send("bob")]), [2, 3]);
    assert!(held.iter_mut().all(|sending| sending.now_or_never().is_none()));
}

#[test]
fn lifting_a_quota_frees_a_send_that_was_told_to_wait_for_an_hour() {
    let server = Deployment::start();
    assert_eq!(server.cli("quota set alice --rate 1/h --burst 1").code, Some(0));
    server.wait_for_quota_propagation();
    let mut alice = App::synced(config(server.url(), "alice"));
    let sends = alice.queue("bob", &numbered(0..2));
    alice.until(|update| matches!(update, Update::Throttled { retry_after, .. } if retry_after.as_secs() > 3000));
    assert_eq!(server.cli("quota unset alice").code, Some(0));
    assert_eq!(accepted(sends), [1, 2]);
}

#[test]
fn thousands_of_refusals_do_not_trip_the_flood_guard() {
    let server = Deployment::unlimited("");
    let mut alice = App::synced(config(server.url(), "alice"));
    // Refused before any quota is charged, so the guard counts each one.
    let too_deep = Json::parse("[".repeat(NESTING) + &"]".repeat(NESTING)).unwrap();
    let sends: Vec<_> = (0..3000).map(|_| alice.client.send("bob", &too_deep)).collect();
    assert!(sends.into_iter().all(|sending| refusal(sending) == ErrorCode::BadRequest));
    accepted(alice.queue("bob", &numbered(0..1)));
    alice.texts(1);
    assert_eq!(alice.count(is_disconnected), 0);
}

#[test]
fn a_send_refused_for_good_fails_alone() {
    let server = Deployment::start();
    server.login("alice").say("bob", "m0");
    let alice = App::synced(config(server.url(), "alice"));
    let mut taken_key = MessageSend::new(Json::of(&"another body").unwrap());
    (taken_key.to, taken_key.key) = ("bob".parse().ok(), "m0".parse().ok());

    let mut good = alice.queue("bob", &numbered(1..4));
    let too_large = alice.client.send("bob", &"x".repeat(BODY_BYTES));
    good.extend(alice.queue("bob", &numbered(4..7)));
    let conflict = alice.client.send_with(taken_key);
    let no_frame_holds = alice.client.send("bob", &"x".repeat(FRAME_BYTES));
    let no_name = alice.client.send("", &1);
    good.extend(alice.queue("bob", &numbered(7..10)));

    assert_eq!(accepted(good), Vec::from_iter(2..=10));
    assert_eq!([refusal(too_large), refusal(conflict)], [ErrorCode::TooLarge, ErrorCode::Conflict]);
    assert!(matches!(
        [no_frame_holds, no_name].map(finish),
        [Err(Error::Invalid(_)), Err(Error::Invalid(_))]
    ));
    assert_eq!(texts(&server.login("bob").history("alice")), numbered(0..10));
}

#[test]
fn a_lost_ok_does_not_double_a_message() {
    let server = Deployment::start();
    let proxy = Proxy::to(server.address());
    let (mut alice, mut bob) = (App::synced(config(proxy.url(), "alice")), server.login("bob"));
    proxy.set(Traffic::DropAnswers);
    let sends = alice.queue("bob", &numbered(0..10));
    bob.take_events(10);
    proxy.cut();

    assert_eq!(accepted(sends), Vec::from_iter(1..=10));
    assert_eq!(texts(&bob.history("alice")), numbered(0..10));
    assert_eq!(alice.texts(10), numbered(0..10));
}

#[test]
fn a_request_settles_when_its_answer_is_lost() {
    let server = Deployment::start();
    let proxy = Proxy::to(server.address());
    let (alice, mut bob) = (App::synced(config(proxy.url(), "alice")), server.login("bob"));
    proxy.set(Traffic::DropAnswers);
    let mut asking = Box::pin(alice.client.request(SettingsGet::new()));
    assert!(futures_util::FutureExt::now_or_never(&mut asking).is_none());
    // Written after the request, so the request is in flight once this has arrived.
    let _sends = alice.queue("bob", &numbered(0..1));
    bob.take_events(1);
    proxy.cut();
    assert_eq!(finish(asking).err(), Some(Error::Interrupted));
    assert_eq!(refusal(alice.client.request(MessageList::new())), ErrorCode::BadRequest);
}

#[test]
fn while_the_server_is_down_the_queue_is_bounded_and_every_call_settles() {
    let mut server = Deployment::start();
    let timeout = Duration::from_secs(3);
    let mut alice = App::synced(config(server.url(), "alice").max_sends(2).timeout(timeout));
    server.kill();
    alice.until(is_disconnected);

    let sends = alice.queue("bob", &numbered(0..3));
    assert_eq!(finish(alice.client.request(SettingsGet::new())).err(), Some(Error::TimedOut));
    assert_eq!(finish(alice.updates.close()), Err(Error::TimedOut));
    let errors: Vec<_> = sends.into_iter().map(|sending| finish(sending).unwrap_err()).collect();
    assert_eq!(errors, [Error::Closed, Error::Closed, Error::QueueFull]);
    assert_eq!(finish(alice.client.send("bob", &1)), Err(Error::Closed));
}

#[test]
fn the_connection_lasts_until_the_app_has_dropped_everything() {
    let server = Deployment::start();
    let alice = App::synced(config(server.url(), "alice"));
    let sends = alice.queue("bob", &numbered(0..3));
    assert_eq!(server.metric("tidings_connections"), 1);
    drop(alice);
    assert_eq!(accepted(sends), [1, 2, 3]);
    eventually("the socket is closed", || server.metric("tidings_connections") == 0);
}
