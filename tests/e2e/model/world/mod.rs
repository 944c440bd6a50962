//! `docs/protocol.md` and the pages that continue it, as a plain program: what each request answers,
//! and who hears of it.
//!
//! It cannot know the ids and times that the server picks, so it names them, as in `"<at 17>"`.

mod chat;
mod history;
mod lists;
mod members;
mod mentions;
mod message;
mod messages;
mod own_state;
mod pins;
mod replay;
mod reports;
mod restrictions;
mod revisions;
mod search;
mod streams;
mod threads;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

pub use chat::{CROWDED, Chat, Kind, LARGE, Role, filler};
pub use lists::Listing;
pub use mentions::includes;
pub use message::Message;
use message::Version;
pub use messages::REPEATED;
use restrictions::RESTRICTING;

/// The model's logical clock, which counts the changes so far.
pub type Moment = usize;
/// The fields of an `ok`, or an error's code.
pub type Outcome<T = Value> = Result<T, &'static str>;

/// The requests that a block does not prevent.
const OWN_STATE: [&str; 6] = [
    "thread.follow",
    "receipt.mark",
    "conversation.mute",
    "conversation.preferences",
    "conversation.mark_unread",
    "conversation.clear",
];

pub enum Answer {
    Fields(Value),
    List(Listing),
    /// A page with any of these messages, and no other.
    Hits(Vec<Value>),
}

#[derive(Default)]
pub struct UserState {
    /// Events keep their order only within a [`stream`].
    pub inbox: BTreeMap<String, Vec<(Moment, Value)>>,
    /// The (conversation, typist) pairs that this user may get a `typing` frame for.
    pub typing: BTreeSet<(String, String)>,
    /// The `signal` frames that this user may get.
    pub signals: Vec<Value>,
    /// By conversation and `seq`, how many bytes of streamed text this user may get.
    pub readable_text: BTreeMap<(String, usize), usize>,
    pub ever_hid_reading: bool,
    hides_reading: bool,
    presence: Option<String>,
    is_reachable_by_contacts_only: bool,
    contacts: BTreeSet<String>,
    blocks: BTreeSet<String>,
    /// By `key`: the request, and its answer.
    creations: BTreeMap<String, (Value, Value)>,
}

impl UserState {
    fn settings(&self) -> Value {
        let presence = self.presence.as_deref().unwrap_or("everyone");
        let reachable_by = if self.is_reachable_by_contacts_only { "contacts" } else { "everyone" };
        json!({"settings": {
            "presence": presence, "read_receipts": !self.hides_reading, "reachable_by": reachable_by,
            "push_preview": true,
        }})
    }
}

#[derive(Default)]
pub struct World {
    pub now: Moment,
    /// When the servers were last killed.
    pub restarted: Moment,
    pub chats: BTreeMap<String, Chat>,
    pub people: BTreeMap<String, UserState>,
    /// The cases that have arisen, for the checker to take.
    pub covered: Vec<&'static str>,
}

impl World {
    pub fn new(users: impl Iterator<Item = String>) -> Self {
        Self { people: users.map(|user| (user, UserState::default())).collect(), ..Self::default() }
    }

    pub fn apply(&mut self, user: &str, request: &Value) -> Outcome<Answer> {
        let fields = match text(&request["type"]) {
            "conversation.list" => return Ok(Answer::List(self.conversations(user, request))),
            // Nobody here is in enough large groups to be invited.
            "invitation.list" => json!({"invitations": []}),
            "channel.list" => return Ok(Answer::List(self.channels(user, request))),
            "feed.list" => return Ok(Answer::List(self.feed(user))),
            "contact.list" => return Ok(Answer::List(self.contacts(user))),
            "block.list" => return Ok(Answer::List(self.blocks(user))),
            "member.list" => return self.members(user, request).map(Answer::List),
            "thread.list" => return self.threads(user, request).map(Answer::List),
            "mention.list" => return self.mentions(user, request).map(Answer::List),
            "message.search" => return self.findable(user, request).map(Answer::Hits),
            "pin.list" => return self.pins(user, request).map(Answer::List),
            "report.list" => return self.reports(user, request).map(Answer::List),
            "restriction.list" => return self.restrictions(user, request).map(Answer::List),
            r#type if RESTRICTING.contains(&r#type) && names(&request["users"]).contains(user) => {
                return Err("bad_request");
            }
            "group.create" | "channel.create" => self.create(user, request)?,
            "contact.add" | "contact.remove" | "block.add" | "block.remove" => {
                self.relate(user, request)
            }
            "settings.get" => self.people[user].settings(),
            "settings.set" => self.set_settings(user, request),
            "token.refresh" => json!({"expires_at": "…", "expires_in_ms": "…"}),
            "presence.watch" => json!({"users": "…"}),
            "presence.set" | "presence.unwatch" | "conversation.unwatch" => json!({}),
            _ => self.repeat(user, request).unwrap_or_else(|| self.in_chat(user, request))?,
        };
        Ok(Answer::Fields(fields))
    }

    fn in_chat(&mut self, user: &str, request: &Value) -> Outcome {
        let mut chat = self.addressed(user, request).ok_or("not_found")?;
        // Before a direct conversation begins, this is answered ahead of a block.
        require(chat.exists() || request["type"] != "report.resolve", "not_found")?;
        self.covered.extend(chat.restriction_on(user, request));
        self.check_access(&chat, user, request)?;
        let answer = match text(&request["type"]) {
            "message.send" => self.send(&mut chat, user, request),
            "message.list" => chat.page(user, request),
            "message.get" => Ok(chat.chosen(user, request)),
            "conversation.watch" => Ok(json!({})),
            "typing" => self.typing(&chat, user),
            "signal" => self.signal(&chat, user, request),
            _ if !chat.exists() => Err("not_found"),
            "message.edit" | "message.delete" | "message.react" => {
                self.revise(&mut chat, user, request)
            }
            "message.append" => self.append(&mut chat, user, request),
            "message.finish" | "message.stop" => self.close(&mut chat, user, request),
            "message.pin" => self.pin(&mut chat, user, request),
            "message.report" => self.report(&mut chat, user, request),
            "report.resolve" => self.resolve(&mut chat, user, request),
            r#type if RESTRICTING.contains(&r#type) => self.restrict(&mut chat, user, request),
            "thread.follow" => self.follow_thread(&mut chat, user, request),
            "receipt.mark" if request.get("thread_seq").is_some() => {
                self.mark_thread(&mut chat, user, request)
            }
            "receipt.mark" => self.mark(&mut chat, user, request),
            "conversation.get" => Ok(chat.entry(user)),
            "conversation.mute" => self.mute(&mut chat, user, request),
            "conversation.preferences" => self.prefer(&mut chat, user, request),
            "conversation.mark_unread" => self.mark_unread(&mut chat, user, request),
            "conversation.clear" => self.clear(&mut chat, user),
            "conversation.update" => self.update(&mut chat, user, request),
            "member.add" => self.add(&mut chat, user, request),
            "member.remove" => self.remove(&mut chat, user, &names(&request["users"])),
            "member.role" => self.set_role(&mut chat, user, request),
            "channel.follow" | "channel.unfollow" => self.follow(&mut chat, user, request),
            other => panic!("the model does not know {other}"),
        }?;
        if chat.exists() {
            self.note_readable_text(&chat);
            self.chats.insert(chat.name.clone(), chat);
        }
        Ok(answer)
    }

    /// A copy of the request's conversation, so that a refusal changes nothing.
    fn addressed(&self, user: &str, request: &Value) -> Option<Chat> {
        let Some(peer) = request["to"].as_str() else {
            return self.chats.get(text(&request["conversation"])).cloned();
        };
        let empty = Chat::direct(user, peer);
        Some(self.chats.get(&empty.name).cloned().unwrap_or(empty))
    }

    fn find(&self, user: &str, request: &Value) -> Outcome<Chat> {
        let chat = self.addressed(user, request).ok_or("not_found")?;
        self.check_access(&chat, user, request).map(|()| chat)
    }

    fn check_access(&self, chat: &Chat, user: &str, request: &Value) -> Outcome<()> {
        require(chat.kind == Kind::Channel || chat.members.contains_key(user), "not_found")?;
        let is_private = OWN_STATE.contains(&text(&request["type"]));
        require(is_private || !self.is_blocked(chat, user), "forbidden")?;
        require(chat.restriction_on(user, request).is_none(), "forbidden")
    }

    fn is_blocked(&self, chat: &Chat, user: &str) -> bool {
        chat.peer(user).is_some_and(|peer| self.has_blocked(peer, user))
    }

    fn has_blocked(&self, blocker: &str, user: &str) -> bool {
        self.people[blocker].blocks.contains(user)
    }

    /// Whether `user` may start a direct conversation with `other`, or add them to a group.
    fn check_reach(&mut self, user: &str, other: &str) -> Outcome<()> {
        let UserState { is_reachable_by_contacts_only, contacts, .. } = &self.people[other];
        if !is_reachable_by_contacts_only {
            return Ok(());
        }
        let is_contact = contacts.contains(user);
        self.covered.push(if is_contact { "reached by a contact" } else { "out of reach" });
        require(is_contact, "forbidden")
    }

    fn cover_if(&mut self, has_arisen: bool, case: &'static str) {
        self.covered.extend(has_arisen.then_some(case));
    }

    fn user_state(&mut self, user: &str) -> &mut UserState {
        self.people.get_mut(user).unwrap()
    }

    fn tick(&mut self) -> Moment {
        self.now += 1;
        self.now
    }

    /// Puts an event of this moment in a user's inbox.
    fn deliver(&mut self, user: &str, mut event: Value) {
        let now = self.now;
        (event["id"], event["at"]) = (id(now), at(now));
        self.user_state(user)
            .inbox
            .entry(stream(&event))
            .or_default()
            .push((now, without_nulls(event)));
    }

    /// Tells the user's own devices of a change in a conversation.
    fn tell(&mut self, chat: &Chat, user: &str, mut event: Value) {
        event["conversation"] = json!(chat.name);
        self.tick();
        self.deliver(user, event);
    }

    fn relate(&mut self, user: &str, request: &Value) -> Value {
        let (list, verb) = text(&request["type"]).split_once('.').unwrap();
        let (user_state, other, on) =
            (self.user_state(user), text(&request["user"]), verb == "add");
        let users = if list == "block" { &mut user_state.blocks } else { &mut user_state.contacts };
        if if on { users.insert(other.to_owned()) } else { users.remove(other) } {
            self.tick();
            self.deliver(user, json!({"type": list, "user": other, "on": on}));
        }
        json!({})
    }

    fn set_settings(&mut self, user: &str, request: &Value) -> Value {
        let user_state = self.user_state(user);
        let before = user_state.settings();
        user_state.presence =
            request["presence"].as_str().map(Into::into).or(user_state.presence.take());
        user_state.hides_reading =
            !request["read_receipts"].as_bool().unwrap_or(!user_state.hides_reading);
        if let Some(reachable_by) = request.get("reachable_by") {
            user_state.is_reachable_by_contacts_only = reachable_by == "contacts";
        }
        user_state.ever_hid_reading |= user_state.hides_reading;
        let after = user_state.settings();
        if after != before {
            self.tick();
            self.deliver(user, json!({"type": "settings", "settings": after["settings"]}));
        }
        after
    }
}

/// The conversation, or else the user or the settings, that an event is about.
pub fn stream(event: &Value) -> String {
    event["conversation"].as_str().or(event["user"].as_str()).unwrap_or("settings").to_owned()
}

pub fn id(moment: Moment) -> Value {
    json!(format!("<id {moment}>"))
}

pub fn at(moment: Moment) -> Value {
    json!(format!("<at {moment}>"))
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// An absent number is 0, as `rev` is.
pub fn number(value: &Value) -> usize {
    value.as_u64().unwrap_or(0) as usize
}

pub fn names(list: &Value) -> BTreeSet<String> {
    list.as_array().unwrap().iter().map(|name| text(name).to_owned()).collect()
}

/// Removes the fields that are `null`.
pub fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().unwrap().retain(|_, field| !field.is_null());
    object
}

fn require(holds: bool, code: &'static str) -> Outcome<()> {
    if holds { Ok(()) } else { Err(code) }
}
