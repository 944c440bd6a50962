//! What each service is given, and that it always fits.

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};
use tidings_protocol::push::{Notification, NotificationType};

use crate::{
    apns,
    examples::{CONVERSATION, group_message, hidden, push},
    fcm, webpush,
};

fn parse(json: &[u8]) -> Value {
    serde_json::from_slice(json).unwrap()
}

fn for_apns(notification: &Notification) -> Value {
    parse(&apns::payload::body(notification).unwrap())
}

fn for_fcm(notification: &Notification) -> Value {
    parse(&fcm::payload::body("token", &push(notification)).unwrap())["message"].take()
}

#[test]
fn a_direct_message_has_its_sender_as_the_title() {
    let direct = Notification { title: None, ..group_message() };
    let expected = json!({"title": "Alice", "body": "At nine?"});
    assert_eq!(for_apns(&direct)["aps"]["alert"], expected);
    assert_eq!(for_fcm(&direct)["notification"], expected);
}

#[test]
fn a_hidden_message_and_a_test_still_show_something() {
    let (message, test) = (hidden(NotificationType::Message), hidden(NotificationType::Test));
    assert_eq!(for_apns(&message)["aps"]["alert"], json!({"loc-key": "New message"}));
    assert_eq!(for_fcm(&message)["notification"], json!({"body": "New message"}));
    assert_eq!(for_apns(&test)["aps"]["alert"], json!({"body": "Test notification"}));
    assert_eq!(for_fcm(&test)["notification"], json!({"body": "Test notification"}));
}

#[test]
fn android_counts_only_the_conversation_because_a_launcher_adds_up() {
    let message = for_fcm(&Notification { unread: Some(2), ..group_message() });
    assert_eq!(message["android"]["notification"]["notification_count"], 2);
    assert_eq!(message["data"]["badge"], "3");
}

#[test]
fn a_silent_one_makes_no_sound() {
    let silent = Notification { silent: true, ..group_message() };
    let (apns, fcm) = (for_apns(&silent), for_fcm(&silent));
    for aps in [&apns["aps"], &fcm["apns"]["payload"]["aps"]] {
        assert_eq!((aps.get("sound"), &aps["interruption-level"]), (None, &json!("passive")));
    }
    assert_eq!(fcm["android"]["notification"]["default_sound"], false);
}

#[test]
fn clearing_shows_nothing_and_is_not_urgent() {
    let read = hidden(NotificationType::Read);
    let aps = json!({"badge": 3, "content-available": 1});
    let data = json!({"type": "read", "conversation": CONVERSATION, "seq": 7, "badge": 3});
    assert_eq!(for_apns(&read), json!({"aps": aps, "tidings": data}));
    let headers = json!({
        "apns-collapse-id": CONVERSATION,
        "apns-expiration": "1800000600",
        "apns-priority": "5",
        "apns-push-type": "alert",
    });
    let expected = json!({
        "token": "token",
        "data": {"type": "read", "conversation": CONVERSATION, "seq": "7", "badge": "3"},
        "android": {"priority": "normal", "ttl": "600s"},
        "apns": {"headers": headers, "payload": {"aps": aps}},
    });
    assert_eq!(for_fcm(&read), expected);
}

#[test]
fn any_notification_fits_and_loses_no_more_than_it_must() {
    const ALPHABETS: [&[char]; 4] =
        [&['a'], &['\u{1}'], &['😀', '語', 'é'], &['"', '\\', '\n', '\0', '😀', 'a']];
    let mut random = StdRng::seed_from_u64(20);
    let mut text = |most: usize| {
        let alphabet = ALPHABETS[random.random_range(0..ALPHABETS.len())];
        let length = if random.random() { most } else { random.random_range(4..=most) };
        let mut text: String =
            (0..length).map(|_| alphabet[random.random_range(0..alphabet.len())]).collect();
        text.truncate(text.floor_char_boundary(length));
        text
    };
    let (mut texts_cut, mut names_cut) = (0, 0);
    for _ in 0..400 {
        let whole = Notification {
            seq: Some(u64::MAX),
            thread_seq: Some(u64::MAX),
            badge: u64::MAX,
            unread: Some(u64::MAX),
            silent: true,
            mention: true,
            user: text(128).parse().ok(),
            sender: text(128).parse().ok(),
            sender_name: Some(text(256)),
            title: Some(text(256)),
            text: Some(text(5000)),
            ..group_message()
        };
        let payloads = [
            (apns::payload::body(&whole), 4096, "/aps/alert/body", "/aps/alert/title"),
            (webpush::plaintext(&whole), 3993, "/text", "/title"),
            (fcm::payload::body("", &push(&whole)), 4096, "", "/message/notification/title"),
        ];
        for (payload, limit, text_at, title_at) in payloads {
            let payload = payload.unwrap();
            assert!(payload.len() <= limit);
            let is_cut = String::from_utf8_lossy(&payload).contains('…');
            assert!(!is_cut || payload.len() + 6 > limit, "another character would fit");

            let json = parse(&payload);
            let was_cut = |at: &str, whole: &Option<String>| {
                let (shown, whole) = (json.pointer(at)?.as_str()?, whole.as_deref()?);
                let start = shown.strip_suffix('…');
                assert!(start.map_or(shown == whole, |start| whole.starts_with(start)));
                start.map(str::len)
            };
            let text_left = was_cut(text_at, &whole.text);
            texts_cut += usize::from(text_left.is_some());
            if was_cut(title_at, &whole.title).is_some() {
                assert!(text_left.is_none_or(|left| left == 0), "the text goes first");
                names_cut += 1;
            }
        }
    }
    assert!(texts_cut > 100 && names_cut > 3, "{texts_cut} texts and {names_cut} names were cut");
}
