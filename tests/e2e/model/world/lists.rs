//! The lists that come in pages.

use serde_json::{Value, json};

use super::{
    Chat, Kind, Moment, Outcome, World, at, own_state::Preferences, require, without_nulls,
};

/// All the pages of a list together.
pub struct Listing {
    /// The answer's field that holds the items.
    pub field: &'static str,
    /// The field that tells items apart, as a JSON pointer.
    pub key: &'static str,
    /// A list puts the latest moment first. Where no order is promised, all are 0.
    pub items: Vec<(Moment, Value)>,
    /// Whether the answer must have the items in just this order.
    pub is_in_order: bool,
    /// The counts that every page has, by their fields.
    pub totals: Value,
}

impl Listing {
    pub(super) fn new(
        field: &'static str,
        key: &'static str,
        items: impl Iterator<Item = (Moment, Value)>,
    ) -> Self {
        Self { field, key, items: items.collect(), is_in_order: false, totals: json!({}) }
    }
}

impl World {
    pub fn chats_of(&self, user: &str) -> impl Iterator<Item = &Chat> {
        self.chats.values().filter(move |chat| chat.members.contains_key(user))
    }

    /// The conversations that a list of threads or mentions covers.
    pub(super) fn own_chats(&self, user: &str, request: &Value) -> Outcome<Vec<&Chat>> {
        let is_for_one = request.get("conversation").or(request.get("to")).is_some();
        let only = is_for_one.then(|| self.find(user, request)).transpose()?;
        let is_covered = |chat: &&Chat| {
            only.as_ref().is_none_or(|only| only.name == chat.name) && !self.is_blocked(chat, user)
        };
        Ok(self.chats_of(user).filter(is_covered).collect())
    }

    /// The conversation of a list that is for owners and admins.
    pub(super) fn overseen(&self, user: &str, request: &Value) -> Outcome<Chat> {
        let chat = self.find(user, request)?;
        require(chat.exists(), "not_found")?;
        require(chat.is_admin(user), "forbidden").map(|()| chat)
    }

    pub(super) fn conversations(&self, user: &str, request: &Value) -> Listing {
        let passes = |chat: &&Chat| {
            let Preferences { archived, pinned, .. } = chat.members[user].preferences;
            let states =
                [("archived", archived), ("pinned", pinned), ("unread", chat.unread(user) > 0)];
            !chat.is_cleared(user) && states.iter().all(|(filter, is_so)| request[filter] != !is_so)
        };
        let entries =
            self.chats_of(user).filter(passes).map(|chat| (chat.active(user), chat.entry(user)));
        let unmuted = self.chats_of(user).filter(|chat| !chat.members[user].muted);
        let totals = json!({
            "unread_total": unmuted.map(|chat| chat.unread(user)).sum::<usize>(),
            "mention_total": self.chats_of(user).map(|chat| chat.unread_mentions(user)).sum::<usize>(),
        });
        Listing { totals, ..Listing::new("conversations", "/conversation", entries) }
    }

    pub(super) fn members(&self, user: &str, request: &Value) -> Outcome<Listing> {
        let chat = self.find(user, request)?;
        require(chat.exists(), "not_found")?;
        require(chat.kind != Kind::Channel || chat.is_admin(user), "forbidden")?;
        let mut members = Vec::from_iter(&chat.members);
        if chat.is_crowded() {
            members.sort_by_key(|(_, member)| member.joined);
        }
        let members = members.into_iter().map(|(name, member)| {
            let shows_read = name == user || !self.people[name].hides_reading;
            let shown = member.shown.filter(|_| name != user);
            let (delivered, read) = shown.unwrap_or((member.delivered_seq, member.read_seq));
            let entry = json!({
                "user": name, "role": member.role, "joined_at": at(member.joined),
                "delivered_seq": delivered, "read_seq": shows_read.then_some(read),
            });
            (0, without_nulls(entry))
        });
        let (is_in_order, totals) =
            (chat.kind == Kind::Group, json!({"total": chat.members.len()}));
        Ok(Listing { is_in_order, totals, ..Listing::new("members", "/user", members) })
    }

    pub(super) fn channels(&self, user: &str, request: &Value) -> Listing {
        let channels = self.chats.values().filter(|chat| chat.kind == Kind::Channel);
        let listed = channels.filter_map(|chat| {
            let follower = chat.members.get(user);
            let moment = if request["following"] == true { follower?.joined } else { chat.created };
            let entry = json!({
                "conversation": chat.name, "title": chat.title, "data": chat.data,
                "followers": chat.members.len(), "following": follower.is_some(),
            });
            Some((moment, without_nulls(entry)))
        });
        Listing::new("channels", "/conversation", listed)
    }

    pub(super) fn feed(&self, user: &str) -> Listing {
        let posts =
            self.chats_of(user).filter(|chat| chat.kind == Kind::Channel).flat_map(|chat| {
                let posts = chat.readable(user).iter().filter(|post| !post.is_deleted());
                posts.map(|post| (post.sent(), chat.show(post, user)))
            });
        Listing::new("messages", "/id", posts)
    }

    /// Presence has tests of its own, so only the names count here.
    pub(super) fn contacts(&self, user: &str) -> Listing {
        let contacts = self.people[user].contacts.iter();
        Listing::new("contacts", "/user", contacts.map(|name| (0, json!({"user": name}))))
    }

    pub(super) fn blocks(&self, user: &str) -> Listing {
        Listing::new("users", "", self.people[user].blocks.iter().map(|name| (0, json!(name))))
    }
}
