//! One of a user's devices. All that it is told goes past the judge, and then into its picture.
//!
//! It reads only when asked to, so its picture is often far behind the answers that it gets.

use std::{collections::VecDeque, net::SocketAddr, time::Instant};

use serde_json::{Value, json};

use super::{
    judge::{Judge, Progress},
    picture::Picture,
    world::{Answer, Moment, Outcome, text},
};
use crate::support::{PATIENCE, Socket, token};

/// A request with the model's names in it, and the model's answer.
pub type Planned = (Value, Outcome<Answer>);

pub struct Device {
    pub user: &'static str,
    pub name: &'static str,
    pub picture: Picture,
    pub cursor: Option<String>,
    acknowledged: Option<String>,
    progress: Progress,
    link: Option<Link>,
}

struct Link {
    socket: Socket,
    address: SocketAddr,
    /// The `resumed` that the unread answer to `hello` must have.
    resumes: Option<&'static str>,
    /// Until `synced`: the moment of `hello`.
    catching_up_since: Option<Moment>,
    /// Frames that came while an answer was awaited.
    held: VecDeque<Value>,
}

impl Link {
    fn read(&mut self, what: &str) -> Value {
        let deadline = Instant::now() + PATIENCE;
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
    fn turn_pages(&mut self, mut request: Value, field: &str, whole: &mut Value) {
        let mut next = whole["next_page_token"].clone();
        while !next.is_null() {
            request["page_token"] = next;
            let reference = self.request(&request);
            let mut page = self.answer(reference);
            assert_eq!(
                (&page["type"], &page["unread_total"]),
                (&json!("ok"), &whole["unread_total"])
            );
            whole[field].as_array_mut().unwrap().append(page[field].as_array_mut().unwrap());
            next = page["next_page_token"].take();
        }
    }
}

impl Device {
    pub fn new(user: &'static str, name: &'static str, cursor: Option<String>) -> Self {
        let (picture, acknowledged, progress, link) = Default::default();
        Self { user, name, picture, cursor, acknowledged, progress, link }
    }

    pub fn is_online(&self) -> bool {
        self.link.is_some()
    }

    fn link(&mut self) -> &mut Link {
        self.link.as_mut().unwrap()
    }

    /// Says `hello`, and waits for nothing.
    pub fn connect(&mut self, judge: &mut Judge, address: SocketAddr) {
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
        judge.cover(format!("resumed {resumes}"));
        let mut socket = Socket::open(address);
        socket.request("hello", hello);
        let (resumes, catching_up_since) = (Some(resumes), Some(judge.world.now));
        self.link =
            Some(Link { socket, address, resumes, catching_up_since, held: VecDeque::new() });
    }

    /// Frames that it has not handled are lost.
    pub fn disconnect(&mut self) {
        self.link = None;
    }

    pub fn acknowledge(&mut self) {
        let ack = json!({"type": "ack", "cursor": self.cursor});
        let reference = self.link().request(&ack);
        assert_eq!(self.link().answer(reference), json!({"type": "ok"}));
        self.acknowledged = self.cursor.clone();
    }

    /// Forgets everything and starts from the lists, as on a first run or after `reset`.
    pub fn start_afresh(&mut self, judge: &mut Judge) {
        // "Now" is known only on a node that has heard all there is.
        self.catch_up(judge);
        let address = self.link().address;
        *self = Self::new(self.user, self.name, None);
        self.progress = judge.whole_inbox(self.user);
        self.connect(judge, address);
        self.catch_up(judge);
        self.load_list(judge);
    }

    fn write(&mut self, judge: &Judge, planned: &[Planned]) -> Vec<(u64, Value)> {
        let write = |(request, _): &Planned| {
            let mut request = request.clone();
            if let Some(conversation) = request.get_mut("conversation") {
                *conversation = judge.real(conversation).clone();
            }
            (self.link().request(&request), request)
        };
        planned.iter().map(write).collect()
    }

    /// Pipelines requests, and stops listening after the first answer.
    pub fn abandon(&mut self, judge: &Judge, planned: &[Planned]) {
        let (first, _) = self.write(judge, planned)[0];
        self.link().answer(first);
    }

    /// Pipelines requests, of which only the last may have several pages.
    pub fn perform(&mut self, judge: &mut Judge, planned: Vec<Planned>) -> Vec<Value> {
        let written = self.write(judge, &planned);
        let check = |((reference, request), (_, expected)): ((u64, Value), Planned)| {
            let mut answer = self.link().answer(reference);
            if let Ok(Answer::List(listing)) = &expected {
                self.link().turn_pages(request.clone(), listing.field, &mut answer);
            }
            if let Some(key) = request["key"].as_str().filter(|_| answer["type"] == "error") {
                self.picture.pending.remove(key);
            }
            judge.answer(&request, expected, &answer);
            answer
        };
        written.into_iter().zip(planned).map(check).collect()
    }

    fn load(&mut self, judge: &mut Judge, request: Value) -> Value {
        let expected = judge.world.apply(self.user, &request);
        self.perform(judge, vec![(request, expected)]).remove(0)
    }

    fn load_list(&mut self, judge: &mut Judge) {
        let list = self.load(judge, json!({"type": "conversation.list"}));
        for entry in list["conversations"].as_array().unwrap() {
            self.picture.take_entry(entry.clone());
        }
    }

    /// Opens a conversation, and scrolls back by up to `pages`.
    pub fn open(&mut self, judge: &mut Judge, id: &str, pages: usize) {
        let name = judge.name_of(id);
        if self.picture.views[id].row()["kind"] != "channel" {
            let list = self.load(judge, json!({"type": "member.list", "conversation": name}));
            let by_user = |member: &Value| (text(&member["user"]).to_owned(), member.clone());
            let members = list["members"].as_array().map(|all| all.iter().map(by_user).collect());
            self.picture.views.get_mut(id).unwrap().members = members;
        }
        let mut request = json!({"type": "message.list", "conversation": name, "limit": 5});
        for _ in 0..pages {
            let page = self.load(judge, request.clone());
            for message in page["messages"].as_array().into_iter().flatten() {
                self.picture.views.get_mut(id).unwrap().keep(message.clone());
            }
            if page["more"] != true {
                break;
            }
            request["before_seq"] = page["messages"][0]["seq"].clone();
        }
    }

    /// Loads the timeline.
    pub fn load_feed(&mut self, judge: &mut Judge) {
        let feed = self.load(judge, json!({"type": "feed.list"}));
        for post in feed["messages"].as_array().unwrap() {
            if let Some(view) = self.picture.views.get_mut(text(&post["conversation"])) {
                view.keep(post.clone());
            }
        }
    }

    pub fn is_behind(&mut self, judge: &Judge) -> bool {
        self.link().catching_up_since.is_some() || judge.awaits_events(self.user, &self.progress)
    }

    /// Handles frames until it has had every event.
    pub fn catch_up(&mut self, judge: &mut Judge) {
        while self.is_behind(judge) {
            self.handle_frame(judge);
        }
    }

    pub fn handle_frame(&mut self, judge: &mut Judge) {
        let what = format!("the events of {}'s {}", self.user, self.name);
        let link = self.link();
        let frame = link.held.pop_front().unwrap_or_else(|| link.read(&what));
        // A live event may have been on its way since it happened.
        let since = link.catching_up_since.unwrap_or(0);
        match text(&frame["type"]) {
            "typing" => return judge.typing(self.user, &frame),
            "synced" => link.catching_up_since = None,
            "events" => {
                for event in frame["events"].as_array().unwrap() {
                    judge.event(self.user, &mut self.progress, since, event);
                    self.picture.apply(self.user, event);
                }
            }
            _ => panic!("{frame} came among {what}"),
        }
        self.cursor = Some(text(&frame["cursor"]).to_owned());
        self.fetch_stale(judge);
    }

    fn fetch_stale(&mut self, judge: &mut Judge) {
        while let Some(id) = self.picture.stale.pop_first() {
            let get = json!({"type": "conversation.get", "conversation": judge.name_of(&id)});
            let mut entry = self.load(judge, get);
            entry["type"].take();
            match entry["code"].as_str() {
                None => self.picture.take_entry(entry),
                Some("forbidden") => self.load_list(judge),
                Some(_) => drop(self.picture.views.remove(&id)),
            }
        }
    }
}
