//! The moves in one conversation. Its readers wait until the node has heard all earlier commits.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::{MEMBERS, line, lines, paged};
use crate::support::{Socket, assert_error};

pub struct Chat {
    pub id: Value,
    pub kind: &'static str,
}

impl Chat {
    #[track_caller]
    pub fn direct(sender: &mut Socket, to: &str, first_body: &str) -> Self {
        let mut sent = sender.ok("message.send", json!({"to": to, "body": first_body}));
        Self { id: sent["conversation"].take(), kind: "direct" }
    }

    #[track_caller]
    pub fn group(owner: &mut Socket, members: &[&str]) -> Self {
        Self::create(owner, "group", json!({"members": members}))
    }

    /// The followers follow in the order given.
    #[track_caller]
    pub fn channel<'a>(
        owner: &mut Socket,
        title: &str,
        followers: impl IntoIterator<Item = &'a mut Socket>,
    ) -> Self {
        let channel = Self::create(owner, "channel", json!({"title": title}));
        followers.into_iter().for_each(|follower| channel.follow(follower));
        channel
    }

    #[track_caller]
    pub fn create(owner: &mut Socket, kind: &'static str, fields: Value) -> Self {
        Self { id: owner.ok(&format!("{kind}.create"), fields)["conversation"].take(), kind }
    }

    /// The fields, and this conversation.
    pub fn with(&self, mut fields: Value) -> Value {
        fields["conversation"] = self.id.clone();
        fields
    }

    #[track_caller]
    pub fn ok(&self, socket: &mut Socket, r#type: &str, fields: Value) -> Value {
        socket.ok(r#type, self.with(fields))
    }

    #[track_caller]
    pub fn refuses(&self, socket: &mut Socket, r#type: &str, fields: Value, code: &str) {
        assert_error(&socket.call(r#type, self.with(fields)), code, None);
    }

    #[track_caller]
    pub fn say(&self, socket: &mut Socket, body: &str) -> Value {
        self.ok(socket, "message.send", json!({"body": body}))
    }

    #[track_caller]
    pub fn say_all(&self, socket: &mut Socket, bodies: &[impl AsRef<str>]) -> Vec<Value> {
        let sends = bodies.iter().map(|body| self.with(json!({"body": body.as_ref()})));
        socket.all_ok("message.send", sends)
    }

    /// Returns the `rev`, like [`delete`](Self::delete) and [`react`](Self::react).
    #[track_caller]
    pub fn edit(&self, socket: &mut Socket, seq: u64, body: &str) -> Value {
        self.ok(socket, "message.edit", json!({"seq": seq, "body": body}))["rev"].take()
    }

    #[track_caller]
    pub fn delete(&self, socket: &mut Socket, seq: u64) -> Value {
        self.ok(socket, "message.delete", json!({"seq": seq}))["rev"].take()
    }

    #[track_caller]
    pub fn react(&self, socket: &mut Socket, seq: u64, reaction: &str, on: bool) -> Value {
        let fields = json!({"seq": seq, "reaction": reaction, "on": on});
        self.ok(socket, "message.react", fields)["rev"].take()
    }

    #[track_caller]
    pub fn add(&self, socket: &mut Socket, users: &[&str]) {
        self.ok(socket, "member.add", json!({"users": users}));
    }

    #[track_caller]
    pub fn remove(&self, socket: &mut Socket, users: &[&str]) {
        self.ok(socket, "member.remove", json!({"users": users}));
    }

    #[track_caller]
    pub fn appoint(&self, socket: &mut Socket, users: &[&str], role: &str) {
        self.ok(socket, "member.role", json!({"users": users, "role": role}));
    }

    #[track_caller]
    pub fn follow(&self, socket: &mut Socket) {
        self.ok(socket, "channel.follow", json!({}));
    }

    #[track_caller]
    pub fn unfollow(&self, socket: &mut Socket) {
        self.ok(socket, "channel.unfollow", json!({}));
    }

    /// Takes this conversation's events: at least `count`, and all that are committed.
    #[track_caller]
    pub fn events(&self, socket: &mut Socket, count: usize) -> Vec<Value> {
        let is_here = |event: &Value| event["conversation"] == self.id;
        socket.barrier();
        socket.wait(&format!("{count} events"), |socket| {
            (socket.events.iter().filter(|event| is_here(event)).count() >= count).then_some(())
        });
        let (here, elsewhere): (VecDeque<_>, _) = socket.events.drain(..).partition(is_here);
        socket.events = elsewhere;
        for event in &here {
            assert!(event["id"].is_string() && event["at"].is_u64(), "{event}");
            assert!(event["type"] != "membership" || event["kind"] == self.kind, "{event}");
        }
        here.into()
    }

    /// These are all of this conversation's events since the last look.
    #[track_caller]
    pub fn tells(&self, socket: &mut Socket, expected: &[&str]) {
        assert_eq!(lines(&self.events(socket, expected.len())), expected);
    }

    /// The latest page of the history.
    #[track_caller]
    pub fn messages(&self, socket: &mut Socket) -> Vec<Value> {
        socket.barrier();
        let page = self.ok(socket, "message.list", json!({"limit": 200}));
        page["messages"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn get(&self, socket: &mut Socket) -> Value {
        socket.barrier();
        let entry = self.ok(socket, "conversation.get", json!({}));
        assert!(entry["conversation"] == self.id && entry["kind"] == self.kind, "{entry}");
        entry
    }

    #[track_caller]
    pub fn entry(&self, socket: &mut Socket) -> String {
        line(&self.get(socket))
    }

    /// Sorted by user.
    #[track_caller]
    pub fn members(&self, socket: &mut Socket) -> Vec<Value> {
        let mut members = paged(socket, MEMBERS, self.with(json!({"limit": 150})));
        members.sort_by_key(|member| line(&member["user"]));
        members
    }

    /// For example `alice:owner bob:member`.
    #[track_caller]
    pub fn roles(&self, socket: &mut Socket) -> String {
        let role = |member: &Value| format!("{}:{}", line(&member["user"]), line(&member["role"]));
        self.members(socket).iter().map(role).collect::<Vec<_>>().join(" ")
    }
}
