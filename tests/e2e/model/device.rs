//! One of a user's devices. The checker compares all that it receives with the model, and then it
//! is applied to the device's chat state.
//!
//! It reads only when told to, so its chat state is often far behind the answers that it gets.

use std::{collections::VecDeque, net::SocketAddr, time::Instant};

use serde_json::{Value, json};

use super::{
    chat_state::ChatState,
    checker::{Checker, TOTALS},
    generator::WHOLE_LIST,
    live::Live,
    progress::Progress,
    world::{Answer, Moment, Outcome, text},
};
use crate::support::{Socket, TIMEOUT, token};

/// A request with the model's names in it, and the model's answer.
pub type Planned = (Value, Outcome<Answer>);

pub struct Device {
    pub user: &'static str,
    pub name: &'static str,
    pub chat_state: ChatState,
    pub cursor: Option<String>,
    acknowledged: Option<String>,
    progress: Progress,
    connection: Option<Connection>,
}

struct Connection {
    socket: Socket,
    address: SocketAddr,
    /// The `resumed` that the unread answer to `hello` must have.
    resumes: Option<&'static str>,
    /// The moment of `hello`, until `synced` arrives.
    catching_up_since: Option<Moment>,
    /// Frames that came while an answer was awaited.
    held: VecDeque<Value>,
    live: Live,
}

impl Connection {
    fn read(&mut self, what: &str) -> Value {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            assert_eq!(self.socket.closed, None, "the connection ended before {what}");
            assert!(Instant::now() < deadline, "gave up waiting for {what}");
            let Some(text) = self.socket.read_text() else { continue };
            let frame: Value = serde_json::from_str(&text).unwrap();
            // Heartbeats must not keep a wait for a lost event alive.
            if frame["type"] == "heartbeat" || frame["type"] == "presence" {
                continue;
            }
            match self.resumes.take() {
                Some(resumed) => assert_eq!(frame["resumed"], resumed, "{frame}"),
                None => return frame,
            }
        }
    }

    fn request(&mut self, request: &Value) -> u64 {
        self.socket.request(text(&request["type"]), request.clone())
    }

    fn answer(&mut self, reference: u64) -> Value {
        loop {
            let mut frame = self.read("an answer");
            if frame["type"] == "ok" || frame["type"] == "error" {
                assert_eq!(frame.as_object_mut().unwrap().remove("ref"), Some(json!(reference)));
                return frame;
            }
            self.held.push_back(frame);
        }
    }

    /// Adds the items of the later pages to the first.
    fn read_all_pages(&mut self, mut request: Value, field: &str, whole: &mut Value) {
        let mut next = whole["next_page_token"].clone();
        while !next.is_null() {
            request["page_token"] = next;
            let reference = self.request(&request);
            let mut page = self.answer(reference);
            assert_eq!(page["type"], "ok", "{page}");
            assert_eq!(TOTALS.map(|total| &page[total]), TOTALS.map(|total| &whole[total]));
            whole[field].as_array_mut().unwrap().append(page[field].as_array_mut().unwrap());
            next = page["next_page_token"].take();
        }
    }
}

impl Device {
    pub fn new(user: &'static str, name: &'static str, cursor: Option<String>) -> Self {
        let (chat_state, acknowledged, progress, connection) = Default::default();
        Self { user, name, chat_state, cursor, acknowledged, progress, connection }
    }

    pub fn is_online(&self) -> bool {
        self.connection.is_some()
    }

    fn connection(&mut self) -> &mut Connection {
        self.connection.as_mut().unwrap()
    }

    /// Says `hello`, and waits for nothing.
    pub fn connect(&mut self, checker: &mut Checker, address: SocketAddr) {
        let mut hello = json!({"token": token(self.user), "device": self.name});
        let resumes = match &self.cursor {
            None => {
                hello["start"] = json!("now");
                "now"
            }
            cursor if *cursor == self.acknowledged => "device",
            Some(cursor) => {
                hello["cursor"] = json!(cursor);
                "cursor"
            }
        };
        checker.cover(format!("resumed {resumes}"));
        let mut socket = Socket::open(address);
        socket.request("hello", hello);
        let (resumes, catching_up_since) = (Some(resumes), Some(checker.world.now));
        let (held, live) = Default::default();
        self.progress.replayed_until = Moment::MAX;
        self.connection =
            Some(Connection { socket, address, resumes, catching_up_since, held, live });
    }

    /// Frames that it has not handled are lost.
    pub fn disconnect(&mut self) {
        self.connection = None;
    }

    pub fn acknowledge(&mut self) {
        let ack = json!({"type": "ack", "cursor": self.cursor});
        let reference = self.connection().request(&ack);
        assert_eq!(self.connection().answer(reference), json!({"type": "ok"}));
        self.acknowledged = self.cursor.clone();
    }

    /// Forgets everything and starts from the lists, as on a first run or after `reset`.
    pub fn reset_and_reload(&mut self, checker: &mut Checker) {
        // `start: "now"` is exact only on a node that has received every commit.
        self.catch_up(checker);
        let address = self.connection().address;
        let progress = std::mem::take(&mut self.progress);
        *self = Self { progress, ..Self::new(self.user, self.name, None) };
        self.connect(checker, address);
        self.catch_up(checker);
        self.load_list(checker);
    }

    fn write(&mut self, checker: &Checker, planned: &[Planned]) -> Vec<(u64, Value)> {
        let write = |(request, _): &Planned| {
            let mut request = request.clone();
            if let Some(conversation) = request.get_mut("conversation") {
                *conversation = checker.server_value(conversation).clone();
            }
            (self.connection().request(&request), request)
        };
        planned.iter().map(write).collect()
    }

    /// Pipelines requests, and stops listening after the first answer.
    pub fn abandon(&mut self, checker: &Checker, planned: &[Planned]) {
        let (first, _) = self.write(checker, planned)[0];
        self.connection().answer(first);
    }

    /// Pipelines requests, of which only the last may have several pages.
    pub fn perform(&mut self, checker: &mut Checker, planned: Vec<Planned>) -> Vec<Value> {
        let written = self.write(checker, &planned);
        let check = |((reference, request), (_, expected)): ((u64, Value), Planned)| {
            let mut answer = self.connection().answer(reference);
            if let Ok(Answer::List(listing)) = &expected {
                self.connection().read_all_pages(request.clone(), listing.field, &mut answer);
            }
            if let Some(key) = request["key"].as_str().filter(|_| answer["type"] == "error") {
                self.chat_state.pending.remove(key);
            }
            checker.answer(&request, expected, &answer);
            answer
        };
        written.into_iter().zip(planned).map(check).collect()
    }

    fn load(&mut self, checker: &mut Checker, request: Value) -> Value {
        let expected = checker.world.apply(self.user, &request);
        self.perform(checker, vec![(request, expected)]).remove(0)
    }

    /// Returns the ids of the listed conversations.
    fn load_list(&mut self, checker: &mut Checker) -> Vec<String> {
        let list = self.load(checker, json!({"type": "conversation.list"}));
        let take = |entry: &Value| {
            self.chat_state.take_entry(entry.clone());
            text(&entry["conversation"]).to_owned()
        };
        list["conversations"].as_array().unwrap().iter().map(take).collect()
    }

    /// Opens a conversation, and scrolls back by up to `pages`.
    pub fn open(&mut self, checker: &mut Checker, id: &str, pages: usize) {
        let name = checker.name_of(id);
        if self.chat_state.views[id].row()["kind"] != "channel" {
            let request = json!({"type": "member.list", "conversation": name, "limit": WHOLE_LIST});
            let list = self.load(checker, request);
            let by_user = |member: &Value| (text(&member["user"]).to_owned(), member.clone());
            let members = list["members"].as_array().map(|all| all.iter().map(by_user).collect());
            self.chat_state.views.get_mut(id).unwrap().members = members;
        }
        let mut request = json!({"type": "message.list", "conversation": name, "limit": 5});
        for _ in 0..pages {
            let page = self.load(checker, request.clone());
            for message in page["messages"].as_array().into_iter().flatten() {
                self.chat_state.views.get_mut(id).unwrap().keep(message.clone());
            }
            if page["more"] != true {
                break;
            }
            request["before_seq"] = page["messages"][0]["seq"].clone();
        }
    }

    /// Loads the timeline.
    pub fn load_feed(&mut self, checker: &mut Checker) {
        let feed = self.load(checker, json!({"type": "feed.list"}));
        for post in feed["messages"].as_array().unwrap() {
            if let Some(view) = self.chat_state.views.get_mut(text(&post["conversation"])) {
                view.keep(post.clone());
            }
        }
    }

    pub fn is_behind(&mut self, checker: &Checker) -> bool {
        let (user, world) = (self.user, &checker.world);
        self.connection().catching_up_since.is_some()
            || self.progress.awaits_events(world, user)
            || self.connection().live.awaits_text(world, user)
    }

    /// Handles frames until it has had its user's latest signal.
    pub fn await_signals(&mut self, checker: &mut Checker) {
        while self.connection().live.signals < checker.world.people[self.user].signals.len() {
            self.handle_frame(checker);
        }
    }

    /// Handles frames until it has had every event.
    pub fn catch_up(&mut self, checker: &mut Checker) {
        while self.is_behind(checker) {
            self.handle_frame(checker);
        }
    }

    pub fn handle_frame(&mut self, checker: &mut Checker) {
        let what = format!("the events of {}'s {}", self.user, self.name);
        let connection = self.connection.as_mut().unwrap();
        let frame = connection.held.pop_front().unwrap_or_else(|| connection.read(&what));
        // A live event may have been on its way since it happened.
        let since = connection.catching_up_since.unwrap_or(0);
        match text(&frame["type"]) {
            "typing" => return checker.typing(self.user, &frame),
            // The model knows nothing of presence.
            "occupancy" => return,
            "signal" => return connection.live.signal(checker, self.user, &frame),
            "message.delta" => {
                assert_eq!(connection.catching_up_since, None, "{frame} came before `synced`");
                connection.live.delta(checker, self.user, &frame);
                return self.chat_state.add_text(&frame);
            }
            "synced" => {
                connection.catching_up_since = None;
                self.progress.replayed_until = checker.world.now;
            }
            "events" => {
                for event in frame["events"].as_array().unwrap() {
                    let moment = checker.event(self.user, &mut self.progress, since, event);
                    connection.live.event(
                        checker,
                        self.user,
                        (moment, event),
                        connection.catching_up_since,
                    );
                    self.chat_state.apply(self.user, event);
                }
            }
            _ => panic!("{frame} came among {what}"),
        }
        self.cursor = Some(text(&frame["cursor"]).to_owned());
        self.fetch_stale(checker);
    }

    fn fetch_stale(&mut self, checker: &mut Checker) {
        while let Some(id) = self.chat_state.stale.pop_first() {
            let get = json!({"type": "conversation.get", "conversation": checker.name_of(&id)});
            let mut entry = self.load(checker, get);
            entry["type"].take();
            match entry["code"].as_str() {
                None => self.chat_state.take_entry(entry),
                // Under a block only the list has the entry, and not while it is cleared.
                Some("forbidden") if self.load_list(checker).contains(&id) => {}
                Some(_) => drop(self.chat_state.views.remove(&id)),
            }
        }
    }
}
