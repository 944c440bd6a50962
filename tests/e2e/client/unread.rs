//! A send marks as read only what the app had been given when it was queued.

use serde_json::json;
use tidings_client::{Client, Event, Update};
use tidings_protocol::request::{ConversationList, MessageList};

use super::config;
use crate::support::{
    Deployment,
    app::{App, accepted, finish},
};

/// Asks for no entry that it could avoid, since the client counts an entry's `last` as shown.
fn unread(client: &Client) -> u64 {
    let none = ConversationList { pinned: Some(true), ..ConversationList::new() };
    finish(client.request(none)).unwrap().unread_total
}

fn say(client: &Client, to: &str, count: usize) {
    accepted((0..count).map(|_| client.send(to, &json!({"text": "hi"}))).collect());
}

#[test]
fn a_send_leaves_unread_what_the_app_has_not_taken() {
    let server = Deployment::start();
    let ann = App::synced(config(server.url(), "ann"));
    let (ben, _untaken) = finish(config(server.url(), "ben").connect()).unwrap();
    say(&ann.client, "ben", 3);
    say(&ben, "ann", 2);
    assert_eq!(unread(&ben), 3);

    let to = Some("ann".parse().unwrap());
    finish(ben.request(MessageList { to, before_seq: Some(3), ..MessageList::new() })).unwrap();
    say(&ben, "ann", 1);
    assert_eq!(unread(&ben), 1);
}

#[test]
fn a_bot_that_answers_each_message_ends_with_nothing_unread() {
    let server = Deployment::start();
    let ann = App::synced(config(server.url(), "ann"));
    say(&ann.client, "bot", 3);
    let (bot, mut updates) = finish(config(server.url(), "bot").connect()).unwrap();
    for left in [2, 1, 0] {
        let message = loop {
            if let Some(Update::Event(Event::Message(message))) = finish(updates.next()) {
                break message;
            }
        };
        let answer =
            if left == 1 { bot.send_in(message.conversation, &0) } else { bot.send("ann", &0) };
        finish(answer).unwrap();
        assert_eq!(unread(&bot), left);
    }
}
