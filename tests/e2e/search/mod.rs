//! `message.search` and its index. `cluster::search` has what only a cluster can show.

mod access;
mod cache;
mod erasure;
mod filters;
mod highlights;
mod index_files;
mod lifecycle;
mod messages;
mod orders;
mod queries;
mod scan;
mod settings;

use std::{
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

pub use self::index_files::{RareWord, lanes_in};
use crate::support::{Deployment, Node, Socket, TIMEOUT, eventually};

pub const INDEXED: &str = "tidings_search_indexed_total";
pub const BUILDS: &str = "tidings_search_builds_total";

pub fn query(text: &str) -> Value {
    json!({"query": text})
}

/// All the pages of one search.
pub struct Found {
    pub hits: Vec<Value>,
    pub is_complete: bool,
}

impl Found {
    /// Each hit's body, or its `text`.
    pub fn texts(&self) -> Vec<&str> {
        let bodies = self.hits.iter().map(|hit| &hit["body"]);
        bodies.map(|body| body.as_str().or(body["text"].as_str()).unwrap_or("(no text)")).collect()
    }
}

#[track_caller]
pub fn search(socket: &mut Socket, mut request: Value) -> Found {
    let mut found = Found { hits: Vec::new(), is_complete: true };
    let limit = request["limit"].as_u64().unwrap_or(50);
    for _ in 0..1000 {
        let page = socket.ok("message.search", request.clone());
        let hits = page["messages"].as_array().unwrap();
        assert!(hits.len() as u64 <= limit, "a page of {} hits for {request}", hits.len());
        found.hits.extend_from_slice(hits);
        found.is_complete &= page.get("incomplete").is_none();
        let Some(token) = page.get("next_page_token") else { return found };
        request["page_token"] = token.clone();
    }
    panic!("the pages of {request} do not end");
}

/// Searches until the answer is complete and `is_wanted`, since the index follows a moment behind.
#[track_caller]
pub fn search_until(
    socket: &mut Socket,
    request: Value,
    mut is_wanted: impl FnMut(&Found) -> bool,
) -> Found {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        let found = search(socket, request.clone());
        if is_wanted(&found) && found.is_complete {
            return found;
        }
        assert!(
            Instant::now() < deadline,
            "{request} still finds {:?}, complete: {}",
            found.texts(),
            found.is_complete
        );
        thread::sleep(Duration::from_millis(20));
    }
}

/// Waits until the search finds just these texts, in this order.
#[track_caller]
pub fn until_finds(socket: &mut Socket, request: Value, texts: &[impl AsRef<str>]) -> Vec<Value> {
    let is_wanted = |found: &Found| found.texts().into_iter().eq(texts.iter().map(AsRef::as_ref));
    search_until(socket, request, is_wanted).hits
}

/// The search finds just these texts at the first try, in this order.
#[track_caller]
pub fn assert_finds(socket: &mut Socket, request: Value, texts: &[&str]) {
    assert_eq!(search(socket, request.clone()).texts(), texts, "{request}");
}

/// Waits until every shard holds all history, and returns what `health` says of the index.
#[track_caller]
pub fn until_ready(node: &Node) -> Value {
    let mut index = Value::Null;
    eventually("every shard of the index is ready", || {
        index = node.health()["search"].take();
        index["ready"].is_u64() && index["ready"] == index["shards"] && index["building"].is_null()
    });
    index
}

/// Restarts with these flags. A clean stop writes the index, so the files then give the answers.
#[track_caller]
fn restart(server: &mut Deployment, flags: &str) {
    server.stop();
    server.setup = crate::support::Setup::default().unlimited().flags(flags);
    server.start_again();
}

/// Asserts that the last start has used the index's files. A new cluster's shards may still
/// have been moving at the stop, so there `cluster::search` checks this.
#[track_caller]
fn assert_resumed(server: &Deployment, most_indexed: u64) {
    if server.node_count() == 1 {
        let (builds, indexed) = (server.metric(BUILDS), server.metric(INDEXED));
        assert!(builds == 0 && indexed <= most_indexed, "{builds} builds, {indexed} indexed");
    }
}

/// Messages from Alice to so many users that every shard has some.
pub struct History(Vec<String>);

impl History {
    #[track_caller]
    pub fn send(alice: &mut Socket, count: usize) -> Self {
        let mut texts = Vec::from_iter((0..count).map(|number| format!("history {number}")));
        let send = |(number, text)| json!({"to": format!("peer{}", number % 40), "body": text});
        alice.all_ok("message.send", texts.iter().enumerate().map(send));
        texts.sort();
        Self(texts)
    }

    pub fn request() -> Value {
        json!({"query": "history", "limit": 200})
    }

    pub fn is_all_in(&self, found: &Found) -> bool {
        let mut texts = found.texts();
        texts.sort();
        texts == self.0
    }

    #[track_caller]
    pub fn until_indexed(&self, alice: &mut Socket) {
        search_until(alice, Self::request(), |found| self.is_all_in(found));
    }

    /// Waits for a complete answer, and the first one must have every message.
    #[track_caller]
    pub fn assert_whole_once_complete(&self, alice: &mut Socket) {
        let found = search_until(alice, Self::request(), |_| true);
        assert!(self.is_all_in(&found), "{} of {} are found", found.hits.len(), self.0.len());
    }
}
