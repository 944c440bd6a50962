//! Acknowledgements, and apps that read slowly.

use serde_json::json;
use tidings_client::{Error, Update};

use super::config;
use crate::support::{
    Deployment,
    app::{App, accepted, finish, texts},
    eventually, numbered,
};

#[test]
fn only_what_the_app_has_handled_is_acknowledged() {
    let server = Deployment::unlimited("");
    let phone = || config(server.url(), "bob").device("phone");
    let waiting =
        || texts(server.login_with("bob", json!({"device": "phone"})).events.make_contiguous());
    let mut alice = server.login("alice");

    let mut bob = App::synced(phone());
    for key in numbered(0..2) {
        alice.say("bob", &key);
        assert_eq!(bob.texts(1), [key]);
    }
    eventually("the first is acknowledged", || waiting() == ["m1"]);
    // As when the app panics over the second message.
    drop(bob);
    eventually("Bob is gone", || server.metric("tidings_connections") == 1);
    assert_eq!(waiting(), ["m1"]);

    let mut bob = App::connect(phone());
    assert_eq!(bob.texts(1), ["m1"]);
    alice.say("bob", "m2");
    finish(bob.updates.close()).unwrap();
    assert_eq!(waiting(), ["m2"]);
}

#[test]
fn a_saved_cursor_resumes_and_a_garbled_one_is_an_error() {
    let server = Deployment::start();
    let mut alice = server.login("alice");
    alice.say("bob", "before");
    let bob = App::synced(config(server.url(), "bob").skip_backlog());
    assert_eq!(bob.count(|update| matches!(update, Update::Event(_))), 0);

    alice.say("bob", "after");
    let resumed = config(server.url(), "bob").cursor(bob.updates.cursor().unwrap());
    assert_eq!(App::connect(resumed).texts(1), ["after"]);
    let garbled = finish(config(server.url(), "bob").cursor("?").connect()).err();
    assert!(
        matches!(garbled, Some(Error::Refused(error)) if error.field.as_deref() == Some("cursor"))
    );
}

#[test]
fn a_cursor_that_the_server_never_gave_brings_a_reset() {
    let cursor = Deployment::start().login("bob").cursor();
    let server = Deployment::start();
    let mut bob = App::connect(config(server.url(), "bob").cursor(cursor));
    bob.until(|update| matches!(update, Update::Reset { reason } if reason == "rewound"));
    server.login("alice").say("bob", "m0");
    assert_eq!(bob.texts(1), ["m0"]);
    finish(bob.updates.close()).unwrap();
}

#[test]
fn an_app_that_does_not_read_can_still_send_and_misses_nothing() {
    let server = Deployment::unlimited("");
    let mut alice = App::synced(config(server.url(), "alice").max_unread_bytes(8192));
    accepted(alice.queue("bob", &numbered(0..600)));
    assert_eq!(alice.texts(600), numbered(0..600));
    let fell_behind =
        |update: &Update| matches!(update, Update::Disconnected { cause: Error::FellBehind, .. });
    assert_ne!(alice.count(fell_behind), 0);
}
