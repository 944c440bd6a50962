//! Compares what the server says with the model.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::RangeInclusive,
};

use serde_json::{Value, json};

use super::{
    chat_state::{ChatState, View},
    world::{Answer, Chat, Listing, Moment, Outcome, World, at, number, stream, text},
};
use crate::support::{Names, assert_error, matches};

/// How many events of each stream a device has had.
pub type Progress = HashMap<String, usize>;

pub struct Checker {
    pub world: World,
    /// The ids and times that the server picked, by the model's names for them.
    names: Names,
    /// The model's names of conversations, by their ids.
    chats: HashMap<String, String>,
    /// Pairs of moments that a list had in reverse order. Their timestamps must justify that.
    ties: Vec<(Moment, Moment)>,
    /// The moments of pipelines in a cluster, whose lanes pick their times independently.
    pub concurrent: Vec<RangeInclusive<Moment>>,
    /// What the run has come across.
    pub covered: BTreeMap<String, usize>,
}

impl Checker {
    pub fn new(world: World) -> Self {
        let (names, chats, ties, concurrent, covered) = Default::default();
        Self { world, names, chats, ties, concurrent, covered }
    }

    pub fn cover(&mut self, what: impl Into<String>) {
        *self.covered.entry(what.into()).or_default() += 1;
    }

    pub fn knows(&self, name: &str) -> bool {
        self.names.contains_key(name)
    }

    /// Translates a model name to the server's value. Any other value is returned unchanged.
    pub fn server_value<'a>(&'a self, value: &'a Value) -> &'a Value {
        value.as_str().and_then(|name| self.names.get(name)).unwrap_or(value)
    }

    /// Translates a conversation's id to its model name. Any other text is returned unchanged.
    pub fn name_of(&self, id: &str) -> String {
        self.chats.get(id).map_or(id, String::as_str).to_owned()
    }

    #[track_caller]
    fn assert_matches(&mut self, expected: &Value, actual: &Value) {
        let is_same = matches(expected, actual, &mut self.names);
        assert!(is_same, "\nexpected {expected}\n     got {actual}");
        if let Some(name) = expected["conversation"].as_str() {
            self.chats.insert(text(&actual["conversation"]).to_owned(), name.to_owned());
        }
    }

    /// `answer` has the items of all its pages.
    pub fn answer(&mut self, request: &Value, expected: Outcome<Answer>, answer: &Value) {
        let r#type = text(&request["type"]);
        self.cover(format!("{type} {}", expected.as_ref().err().unwrap_or(&"ok")));
        std::mem::take(&mut self.world.covered).into_iter().for_each(|case| self.cover(case));
        if answer["changes"].as_array().is_some_and(|changes| !changes.is_empty()) {
            self.cover("page with changes");
        }
        if answer["more_before"] == true && answer["more_after"] == true {
            self.cover("page with more on both sides");
        }
        match expected {
            Err(code) => assert_error(answer, code, None),
            Ok(Answer::List(listing)) => self.list(listing, answer),
            Ok(Answer::Fields(mut fields)) => {
                fields["type"] = json!("ok");
                // The model knows nothing of presence.
                for name in
                    ["online", "users"].into_iter().filter(|_| r#type == "conversation.watch")
                {
                    answer.get(name).inspect(|value| fields[name] = (*value).clone());
                }
                self.assert_matches(&fields, answer);
            }
        }
    }

    fn list(&mut self, listing: Listing, answer: &Value) {
        let Listing { field, key, mut items, is_in_order, unread_total, total } = listing;
        assert_eq!(answer["type"], "ok", "{answer}");
        assert_eq!(answer["unread_total"], json!(unread_total), "unread_total of {answer}");
        assert_eq!(answer["total"], json!(total), "the total of {field}");
        let mut earliest = Moment::MAX;
        for item in answer[field].as_array().unwrap() {
            let item = if field == "contacts" { &json!({"user": item["user"]}) } else { item };
            let is_it = |(_, it): &(_, Value)| {
                is_in_order
                    || it.pointer(key).map(|key| self.server_value(key)) == item.pointer(key)
            };
            let place = items.iter().position(is_it);
            let (moment, expected) =
                items.remove(place.unwrap_or_else(|| panic!("{item} is one too many")));
            self.assert_matches(&expected, item);
            if moment > earliest {
                self.ties.push((earliest, moment));
            }
            earliest = earliest.min(moment);
        }
        assert_eq!(items, [], "missing from {field}");
    }

    /// Checks the reversed pairs. Call it once every event has been seen, so that all times are
    /// known.
    pub fn check_ties(&mut self) {
        for (first, second) in std::mem::take(&mut self.ties) {
            let time = |moment| self.names[text(&at(moment))].as_u64();
            let raced =
                self.concurrent.iter().any(|span| span.contains(&first) && span.contains(&second));
            let is_right = time(first) == time(second) || (raced && time(first) > time(second));
            assert!(is_right, "a list has moment {first} before {second}");
        }
    }

    pub fn awaits_events(&self, user: &str, progress: &Progress) -> bool {
        let mut streams = self.world.people[user].inbox.iter();
        streams.any(|(stream, events)| progress.get(stream) != Some(&events.len()))
    }

    pub fn whole_inbox(&self, user: &str) -> Progress {
        let streams = self.world.people[user].inbox.iter();
        streams.map(|(stream, events)| (stream.clone(), events.len())).collect()
    }

    /// The event must be the next of its stream. The server wrote it no earlier than `since`.
    pub fn event(&mut self, user: &str, progress: &mut Progress, since: Moment, event: &Value) {
        let stream = self.name_of(&stream(event));
        let had = progress.entry(stream.clone()).or_default();
        let next = self.world.people[user].inbox.get(&stream).and_then(|events| events.get(*had));
        let (moment, next) = next.unwrap_or_else(|| panic!("{user} should not get {event}"));
        *had += 1;
        let allowed_forms = match self.world.chats.get(&stream) {
            Some(chat) => chat.allowed_forms(next, *moment, user, since),
            None => vec![next.clone()],
        };
        let crossed = self.world.chats.get(&stream).and_then(|chat| chat.crossed);
        let since_crossing = crossed.map(|crossed| moment.cmp(&crossed));
        let fits = |form: &&Value| form["rev"] == event["rev"] && form["body"] == event["body"];
        let form = allowed_forms.iter().find(fits);
        self.assert_matches(
            form.unwrap_or_else(|| {
                panic!("\n{user} got {event}\nnot one of {}", json!(allowed_forms))
            }),
            event,
        );

        let r#type = text(&event["type"]);
        self.cover(format!("event {type}"));
        match since_crossing {
            Some(Ordering::Equal) if Some(since) >= crossed => {
                self.cover("large: resumed crossing")
            }
            Some(Ordering::Equal) => self.cover("large: live crossing"),
            Some(Ordering::Greater) => self.cover(format!("large: event {type}")),
            _ => {}
        }
        if event["deleted"] == true {
            self.cover(format!("event {type} without its body"));
        }
        if event["change"] == "role" && event["by"].is_null() {
            self.cover("succession");
        }
    }

    pub fn typing(&mut self, user: &str, frame: &Value) {
        let (chat, typist) = (self.name_of(text(&frame["conversation"])), text(&frame["user"]));
        // A direct conversation's id is not known here before its first message.
        let chat = if self.knows(&chat) { chat } else { Chat::direct(user, typist).name };
        let may_receive = self.world.people[user].typing.contains(&(chat, typist.to_owned()));
        assert!(may_receive, "{user} should not get {frame}");
        self.cover("frame typing");
    }

    /// Asserts that a device that has had all its events shows what the model holds.
    pub fn chat_state(&mut self, user: &str, chat_state: &ChatState) {
        assert_eq!(chat_state.pending, BTreeSet::new(), "{user} has sends that never showed");
        let shown: BTreeSet<_> = chat_state.views.keys().map(|id| self.name_of(id)).collect();
        // A device that loads the list after a conversation was cleared does not learn of it.
        let is_known = |chat: &&Chat| !chat.is_cleared(user) || shown.contains(&chat.name);
        let chats: Vec<_> = self.world.chats_of(user).filter(is_known).cloned().collect();
        assert_eq!(shown, chats.iter().map(|chat| chat.name.clone()).collect(), "{user}'s list");
        for chat in chats {
            let view = &chat_state.views[text(&self.names[&chat.name])];
            self.assert_matches(&chat.entry(user), &view.row());
            for (seq, message) in &view.messages {
                assert!(chat.may_read(user, *seq), "{user} still shows {message}");
                self.assert_matches(&chat.show(&chat.messages[seq - 1], user), message);
            }
            self.members(&chat, view);
        }
    }

    fn members(&self, chat: &Chat, view: &View) {
        // Nobody hears of the others who join or leave a crowd.
        let Some(members) = view.members.as_ref().filter(|_| !chat.was_crowded) else { return };
        assert!(
            members.keys().eq(chat.members.keys()),
            "the members of {}: {members:?}",
            chat.name
        );
        // Receipts do not arrive while a group has over 32 members, and omit `read_seq` while the
        // reader hides it.
        let has_all_receipts = !chat.kept_receipts_private;
        for (name, member) in &chat.members {
            let shown = &members[name];
            let is_right = shown["role"] == json!(member.role)
                && (!has_all_receipts
                    || member.has_untold_marks
                    || number(&shown["delivered_seq"]) == member.delivered_seq
                        && (self.world.people[name].ever_hid_reading
                            || number(&shown["read_seq"]) == member.read_seq));
            assert!(is_right, "{name} in {} is shown as {shown}", chat.name);
        }
    }
}
