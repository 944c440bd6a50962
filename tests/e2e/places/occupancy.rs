//! Who is online in a conversation.

use std::time::Instant;

use serde_json::{Value, json};

use super::{all_pages, join, public_room, refuses, update, users};
use crate::{
    conversations::{Chat, login},
    support::{Deployment, Socket, eventually, token},
};

const SHORT_GRACE: &str = "--presence-grace 100ms";

/// A connection that watches one conversation, and what it was last told.
struct Watcher {
    socket: Socket,
    shown: Value,
    frames: u64,
}

impl Watcher {
    #[track_caller]
    fn start(mut socket: Socket, chat: &Chat) -> Self {
        let shown = chat.ok(&mut socket, "conversation.watch", json!({}));
        Self { socket, shown, frames: 0 }
    }

    #[track_caller]
    fn wait_for(&mut self, expected: Value) {
        while self.shown != expected {
            let what = format!("{expected} after {}", self.shown);
            self.shown = self.socket.wait(&what, |socket| {
                let at = socket.notices.iter().position(|frame| frame["type"] == "occupancy")?;
                socket.notices.remove(at)
            });
            let fields = self.shown.as_object_mut().unwrap();
            fields.retain(|name, _| name != "type" && name != "conversation");
            self.frames += 1;
        }
    }

    #[track_caller]
    fn sees(&mut self, users: &[&str]) {
        self.wait_for(json!({"online": users.len(), "users": users}));
    }

    #[track_caller]
    fn counts(&mut self, online: usize) {
        self.wait_for(json!({"online": online}));
    }

    /// Call this once another watcher on the same node has had a later frame.
    #[track_caller]
    fn never_saw(&mut self, online: usize) {
        self.socket.barrier();
        assert_eq!(self.socket.notices.iter().find(|frame| frame["online"] == online), None);
    }
}

#[test]
fn a_group_shows_its_members_who_are_online_except_those_who_hide() {
    let server = Deployment::unlimited(SHORT_GRACE);
    let [mut ann, mut ben, mut cat, mut eve] = login(&server, ["ann", "ben", "cat", "eve"]);
    let _dan = ["online", "away"].map(|state| server.login_with("dan", json!({"presence": state})));
    let away = server.login_with("fay", json!({"presence": "away"}));
    let members = ["ben", "cat", "dan", "fay", "offline"];
    let small = Chat::group(&mut ann, &members);
    let large = Chat::create(&mut ann, "group", public_room("Hall"));
    large.add(&mut ann, &members);
    let mut watchers = [&small, &large].map(|chat| Watcher::start(server.login("ann"), chat));
    let mut ann_sees = |users: &[&str]| watchers.iter_mut().for_each(|one| one.sees(users));
    ann_sees(&["ann", "ben", "cat", "dan", "fay"]);
    small.refuses(&mut eve, "occupancy.list", json!({}), "not_found");
    let mut outsider = Watcher::start(eve, &large);
    outsider.counts(5);

    ben.ok("settings.set", json!({"presence": "nobody"}));
    cat.ok("block.add", json!({"user": "ann"}));
    away.close();
    ann_sees(&["ann", "dan"]);
    outsider.counts(3);
    for chat in [&small, &large] {
        let own = json!({"online": 3, "users": ["ann", "cat", "dan"]});
        eventually("he is left out for himself", || {
            chat.ok(&mut ben, "occupancy.list", json!({})) == own
        });
        let all = all_pages("users", chat.with(json!({"limit": 3})), |page| {
            server.api("occupancy.list", page)
        });
        assert_eq!(all, json!(["ann", "ben", "cat", "dan"]));
        let as_ann = server.api("occupancy.list", chat.with(json!({"actor": "ann"})));
        assert_eq!(as_ann, json!({"online": 2, "users": ["ann", "dan"]}));
    }
    assert_eq!(large.ok(&mut outsider.socket, "occupancy.list", json!({})), json!({"online": 3}));
    refuses(&mut ann, "occupancy.list", small.with(json!({"limit": 0})), "bad_request", "limit");

    ben.ok("settings.set", json!({"presence": "contacts"}));
    ben.ok("contact.add", json!({"user": "ann"}));
    [&small, &large].iter().for_each(|chat| chat.remove(&mut ann, &["dan"]));
    ann_sees(&["ann", "ben"]);
    outsider.counts(2);
    assert!(join(&mut outsider.socket, &large));
    outsider.sees(&["ann", "cat", "eve"]);
}

#[test]
fn only_admins_get_a_channels_names_and_frames_end_with_the_right_to_them() {
    let server = Deployment::unlimited(SHORT_GRACE);
    let [mut host, mut fan, mut deputy] = login(&server, ["host", "fan", "deputy"]);
    let news = Chat::channel(&mut host, "News", [&mut fan, &mut deputy]);
    news.appoint(&mut host, &["deputy"], "admin");
    let room = Chat::create(&mut host, "group", public_room("Hall"));
    room.add(&mut host, &["removed", "quitter"]);
    let watch = |user, chat| Watcher::start(server.node(1).login(user), chat);
    let [mut witness, mut removed, mut quitter, mut outsider] =
        ["host", "removed", "quitter", "outsider"].map(|user| watch(user, &room));
    let [mut admin, mut follower, mut visitor] =
        ["deputy", "fan", "visitor"].map(|user| watch(user, &news));
    admin.sees(&["deputy", "fan", "host"]);
    follower.counts(3);
    visitor.counts(3);
    assert_eq!(news.ok(&mut fan, "occupancy.list", json!({"limit": 1})), json!({"online": 3}));
    witness.sees(&["host", "quitter", "removed"]);

    news.appoint(&mut host, &["deputy"], "member");
    news.unfollow(&mut fan);
    update(&mut host, &room, json!({"join": "invite", "listed": false}));
    room.remove(&mut host, &["removed"]);
    room.ok(&mut quitter.socket, "conversation.unwatch", json!({}));
    room.add(&mut host, &["fan", "deputy"]);
    admin.counts(2);
    visitor.counts(2);
    witness.sees(&["deputy", "fan", "host", "quitter"]);
    [&mut removed, &mut quitter, &mut outsider].into_iter().for_each(|one| one.never_saw(4));

    // A direct conversation can be watched before it begins.
    let shown = fan.ok("conversation.watch", json!({"to": "host"}));
    fan.say("host", "hi");
    Watcher { socket: fan, shown, frames: 0 }.sees(&["fan", "host"]);
}

#[test]
fn a_crowd_that_joins_at_once_costs_a_watcher_one_frame_a_second() {
    let server = Deployment::unlimited(SHORT_GRACE);
    let [mut host, outsider] = login(&server, ["zed", "outsider"]);
    let (room, crowd) = (Chat::create(&mut host, "group", public_room("Hall")), users("u", 200));
    let began = Instant::now();
    let (mut host, mut outsider) = (Watcher::start(host, &room), Watcher::start(outsider, &room));
    let enter = |user: &String| {
        let mut socket = server.socket();
        socket.request("hello", json!({"token": token(user), "start": "now"}));
        socket.request("conversation.join", room.with(json!({})));
        socket
    };
    let mut sockets: Vec<_> = crowd.iter().map(enter).collect();
    host.wait_for(json!({"online": 201, "users": crowd[..100]}));
    outsider.counts(201);
    let call = |page| host.socket.ok("occupancy.list", page);
    let all = all_pages("users", room.with(json!({"limit": 67})), call);
    assert_eq!(all, json!([&crowd[..], &["zed".to_owned()]].concat()));

    sockets.truncate(1);
    host.sees(&["u000", "zed"]);
    outsider.counts(2);
    // A slow machine only loosens this bound.
    let most = began.elapsed().as_secs() + 1;
    assert!(host.frames.max(outsider.frames) <= most, "{} frames in {most} s", host.frames);
}
