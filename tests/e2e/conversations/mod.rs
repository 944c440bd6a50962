//! Groups, channels, the conversation list, receipts, revisions, the feed and blocks.

mod bad_fields;
mod blocks;
mod channels;
mod chat;
mod deletions;
mod feed;
mod groups;
pub mod large_groups;
mod limits;
mod line;
mod list;
mod long_lists;
mod own_time;
mod preferences;
mod quotas;
mod reading;
mod receipts;
mod revisions;
mod roles;
mod unread;
mod watches;

use serde_json::{Value, json};

pub use self::{
    chat::Chat,
    line::{line, lines},
    long_lists::make_snapshots,
};
use crate::support::{Deployment, Socket, token};

/// In a cluster, neighbours are on different nodes.
#[track_caller]
pub fn login<const N: usize>(server: &Deployment, users: [&str; N]) -> [Socket; N] {
    users.map(|user| server.login_with(user, json!({"start": "now"})))
}

/// Takes every event that has been committed so far.
#[track_caller]
pub fn drain(socket: &mut Socket) -> Vec<Value> {
    socket.barrier();
    socket.events.drain(..).collect()
}

/// Forgets every event that has been committed so far.
#[track_caller]
pub fn discard_events<'a>(sockets: impl IntoIterator<Item = &'a mut Socket>) {
    sockets.into_iter().for_each(|socket| _ = drain(socket));
}

/// Connects each user and makes these requests, which must succeed, without waiting in between.
#[track_caller]
fn crowd(server: &Deployment, users: &[String], r#type: &str, requests: &[Value]) -> Vec<Socket> {
    let start = |user: &String| {
        let mut socket = server.socket();
        socket.request("hello", json!({"token": token(user), "start": "now"}));
        requests.iter().for_each(|fields| _ = socket.request(r#type, fields.clone()));
        socket
    };
    let mut sockets: Vec<_> = users.iter().map(start).collect();
    for socket in &mut sockets {
        for _ in 0..=requests.len() {
            let answer = socket.next_answer();
            assert_eq!(answer["type"], "ok", "{answer}");
        }
    }
    sockets
}

/// Pages through a list. `between` runs before each page but the first.
#[track_caller]
fn paged_with(
    socket: &mut Socket,
    (r#type, field): (&str, &str),
    mut request: Value,
    mut between: impl FnMut(&mut Socket, &[Value]),
) -> Vec<Value> {
    let (mut items, limit) = (Vec::new(), request["limit"].as_u64().unwrap_or(50).min(200));
    socket.barrier();
    for _ in 0..1000 {
        let page = socket.ok(r#type, request.clone());
        let on_page = page[field].as_array().unwrap();
        assert!(on_page.len() as u64 <= limit, "a page of {} items", on_page.len());
        items.extend_from_slice(on_page);
        let Some(token) = page.get("next_page_token") else { return items };
        request["page_token"] = token.clone();
        between(socket, &items);
    }
    panic!("{type} does not end");
}

#[track_caller]
pub fn paged(socket: &mut Socket, list: (&str, &str), request: Value) -> Vec<Value> {
    paged_with(socket, list, request, |_, _| ())
}

const BLOCKS: (&str, &str) = ("block.list", "users");
const CHANNELS: (&str, &str) = ("channel.list", "channels");
const CONVERSATIONS: (&str, &str) = ("conversation.list", "conversations");
const FEED: (&str, &str) = ("feed.list", "messages");
const MEMBERS: (&str, &str) = ("member.list", "members");

/// One field of each item, as text.
pub fn column(items: &[Value], field: &str) -> Vec<String> {
    items.iter().map(|item| line(&item[field])).collect()
}

#[track_caller]
pub fn unread_total(socket: &mut Socket) -> u64 {
    socket.barrier();
    socket.ok("conversation.list", json!({"limit": 1}))["unread_total"].as_u64().unwrap()
}
