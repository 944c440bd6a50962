//! Push notifications, and the webhooks that share their queues.

mod clearing;
mod content;
mod devices;
mod operating;
mod reliability;
mod rules;
mod webhooks;

use std::cell::Cell;

use serde_json::{Value, json};

use crate::{
    conversations::Chat,
    operations::consumers::consumer,
    support::{Deployment, PushService, eventually, registration},
};

/// A server whose notifications go to a service on loopback.
pub struct Rig {
    pub server: Deployment,
    pub service: PushService,
    seen: Cell<usize>,
}

impl Rig {
    fn start(flags: &str) -> Self {
        let service = PushService::start();
        Self { server: service.setup(flags).start(), service, seen: Cell::new(0) }
    }

    /// A connected user's notifications wait until [`Self::crash_for_an_hour`]. It is one process,
    /// because the nodes of a cluster refuse to run with a clock that is so far off.
    fn with_long_wait() -> Self {
        let service = PushService::start();
        Self {
            server: service.setup("--push-after 1h").start_on(1, None),
            service,
            seen: Cell::new(0),
        }
    }

    fn crash_for_an_hour(&mut self) {
        self.server.kill();
        self.server.setup = self.service.setup("--clock-offset-ms 3600000");
        self.server.start_again();
    }

    /// Makes a backend call for a user, who so needs no connection.
    #[track_caller]
    fn act(&self, user: &str, r#type: &str, mut fields: Value) -> Value {
        fields["actor"] = user.into();
        self.server.api(r#type, fields)
    }

    /// Gives each user a device of their own name.
    #[track_caller]
    fn register(&self, users: &[impl AsRef<str>]) {
        for user in users.iter().map(AsRef::as_ref) {
            self.act(user, "push.register", registration(user));
        }
    }

    #[track_caller]
    fn say(&self, from: &str, to: &str, body: &str) -> Value {
        self.act(from, "message.send", json!({"to": to, "body": body}))
    }

    /// Alice owns it. It grows in steps that a busy test cluster stores in time.
    #[track_caller]
    fn group(&self, members: &[impl AsRef<str>]) -> Chat {
        let members = Vec::from_iter(members.iter().map(AsRef::as_ref));
        let (first, others) = members.split_at(members.len().min(100));
        let id = self.act("alice", "group.create", json!({"title": "Team", "members": first}));
        let group = Chat { id: id["conversation"].clone(), kind: "group" };
        for users in others.chunks(100) {
            self.act("alice", "member.add", group.with(json!({"users": users})));
        }
        group
    }

    #[track_caller]
    fn post(&self, chat: &Chat, from: &str, fields: Value) -> Value {
        self.act(from, "message.send", chat.with(fields))
    }

    fn health(&self) -> Value {
        self.server.node(0).health()
    }

    fn devices(&self, user: &str) -> Vec<String> {
        let list = self.act(user, "push.list", json!({}));
        crate::conversations::column(list["devices"].as_array().unwrap(), "device")
    }

    /// Waits until the log is read, and this many notifications wait.
    #[track_caller]
    fn wait_for_backlog(&self, count: u64) {
        // The backlog is asked for second, so that it is no older than the position.
        eventually(&format!("{count} notifications wait"), || {
            consumer(&self.health(), "push")["lag"] == 0
                && self.health()["push"]["backlog"] == count
        });
    }

    /// Waits until nothing more is owed. Returns the sorted lines of what was accepted since the last call.
    #[track_caller]
    fn news(&self) -> Vec<String> {
        self.wait_for_backlog(0);
        let all = self.service.accepted();
        let mut lines =
            Vec::from_iter(all[self.seen.replace(all.len())..].iter().map(|push| push.line()));
        lines.sort();
        lines
    }
}

const NOTHING: [&str; 0] = [];
