//! Compares what the server says with the model.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::RangeInclusive,
};

use serde_json::{Value, json};

use super::{
    chat_state::{ChatState, View},
    progress::Progress,
    world::{Answer, Chat, Listing, Moment, Outcome, World, at, number, stream, text},
};
use crate::support::{Names, assert_error, matches};

/// The counts that a list may have besides its items.
pub const TOTALS: [&str; 4] = ["total", "unread_total", "mention_total", "unread_threads"];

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
    pub fn assert_matches(&mut self, expected: &Value, actual: &Value) {
        let is_same = matches(expected, actual, &mut self.names);
        assert!(is_same, "\nexpected {expected}\n     got {actual}");
        if let Some(name) = expected["conversation"].as_str().filter(|name| *name != "…") {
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
        self.cover_lists(request, answer);
        match expected {
            Err("rate_limited") => {
                assert_error(answer, "rate_limited", Some("conversation"));
                assert!(number(&answer["retry_after_ms"]) > 0, "{answer}");
            }
            Err(code) => assert_error(answer, code, None),
            Ok(Answer::List(listing)) => self.list(listing, answer),
            Ok(Answer::Hits(findable)) => self.hits(&findable, answer),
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

    /// An empty list proves little, so long ones and totals above zero are cases of their own.
    fn cover_lists(&mut self, request: &Value, answer: &Value) {
        let part = ["thread_seq", "top_level"]
            .into_iter()
            .find(|part| request.get(part).is_some_and(|it| it != false));
        let list = part.unwrap_or(text(&request["type"]));
        if answer["next_page_token"].is_string() || answer["more"] == true {
            self.cover(format!("{list} with pages"));
        }
        for total in TOTALS.into_iter().filter(|total| number(&answer[total]) > 0) {
            self.cover(format!("some {total}"));
        }
    }

    fn hits(&mut self, findable: &[Value], answer: &Value) {
        assert_eq!(answer["type"], "ok", "{answer}");
        for mut hit in answer["messages"].as_array().unwrap().clone() {
            hit.as_object_mut().unwrap().remove("highlights");
            let is_it = |it: &&Value| *self.server_value(&it["id"]) == hit["id"];
            let expected = findable.iter().find(is_it);
            self.assert_matches(expected.unwrap_or_else(|| panic!("{hit} is no hit")), &hit);
            self.cover("search with a hit");
        }
    }

    fn list(&mut self, listing: Listing, answer: &Value) {
        let Listing { field, key, mut items, is_in_order, totals } = listing;
        assert_eq!(answer["type"], "ok", "{answer}");
        for total in TOTALS {
            assert_eq!(answer[total], totals[total], "{total} of {:.2000}", answer.to_string());
        }
        let mut earliest = Moment::MAX;
        for item in answer[field].as_array().unwrap() {
            let item = if field == "contacts" { &json!({"user": item["user"]}) } else { item };
            let is_it = |(_, it): &(_, Value)| {
                is_in_order
                    || key.split(' ').all(|key| {
                        it.pointer(key).map(|key| self.server_value(key)) == item.pointer(key)
                    })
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

    /// The event must be the next of its stream. The server wrote it no earlier than `since`.
    /// Returns its moment.
    pub fn event(
        &mut self,
        user: &str,
        progress: &mut Progress,
        since: Moment,
        event: &Value,
    ) -> Moment {
        let stream = self.name_of(&stream(event));
        let (moment, next, left_out) = progress.advance(&self.world, (user, &stream), event);
        left_out.into_iter().for_each(|case| self.cover(case));
        let allowed_forms = match self.world.chats.get(&stream) {
            Some(chat) => chat.allowed_forms(&next, moment, user, since),
            None => vec![next],
        };
        let crossed = self.world.chats.get(&stream).and_then(|chat| chat.crossed);
        let since_crossing = crossed.map(|crossed| moment.cmp(&crossed));
        let fits = |form: &&Value| {
            ["rev", "body", "mentions", "thread"].iter().all(|field| form[field] == event[field])
        };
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
        moment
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
            let mut row = view.row();
            if let Some(last) = row.get_mut("last") {
                *last = self.completed(&chat, user, last);
            }
            self.assert_matches(&chat.entry(user), &row);
            for (seq, message) in &view.messages {
                assert!(chat.may_read(user, *seq), "{user} still shows {message}");
                let message = self.completed(&chat, user, message);
                self.assert_matches(&chat.show(&chat.messages[seq - 1], user), &message);
            }
            self.members(&chat, view);
        }
    }

    /// A message that a device shows, with the streamed text that need not have reached it yet.
    fn completed(&self, chat: &Chat, user: &str, shown: &Value) -> Value {
        let (message, mut shown) = (&chat.messages[number(&shown["seq"]) - 1], shown.clone());
        if shown["streaming"] == true
            && !self.world.is_text_due(chat, message, user)
            && message.streamed_text().starts_with(text(&shown["body"]["text"]))
        {
            shown["body"]["text"] = json!(message.streamed_text());
        }
        shown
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
