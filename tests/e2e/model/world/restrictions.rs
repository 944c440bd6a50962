//! Timeouts and bans. None has an end, so that nothing depends on time.

use serde_json::{Value, json};

use super::{Chat, Listing, Outcome, World, at, members::may_manage, names, require, text};

pub const RESTRICTING: [&str; 3] = ["member.timeout", "member.ban", "member.unban"];

/// The requests that a timeout forbids, whatever their fields.
#[rustfmt::skip]
const WRITING: [&str; 15] = [
    "message.send", "message.edit", "message.append", "message.finish", "message.stop", "message.pin",
    "typing", "signal", "conversation.update", "member.add", "member.role",
    "member.timeout", "member.ban", "member.unban", "report.resolve",
];

/// The requests of an outsider that a ban forbids.
#[rustfmt::skip]
const ENTERING: [&str; 8] = [
    "channel.follow", "message.list", "message.get", "message.report",
    "thread.list", "mention.list", "pin.list", "message.search",
];

impl Chat {
    pub fn is_timed_out(&self, user: &str) -> bool {
        self.role(user).is_some() && self.restrictions.contains_key(&(user.to_owned(), "timeout"))
    }

    pub fn is_banned(&self, user: &str) -> bool {
        self.restrictions.contains_key(&(user.to_owned(), "ban"))
    }

    /// The restriction that refuses this request, if any. Deleting another's message is not
    /// covered, since that depends on the message.
    pub(super) fn restriction_on(&self, user: &str, request: &Value) -> Option<&'static str> {
        let r#type = text(&request["type"]);
        let writes = match r#type {
            "message.react" => request["on"] != false,
            "member.remove" => names(&request["users"]).iter().any(|other| other != user),
            _ => WRITING.contains(&r#type),
        };
        let ban =
            (ENTERING.contains(&r#type) && self.is_banned(user)).then_some("refused by a ban");
        ban.or((writes && self.is_timed_out(user)).then_some("refused by a timeout"))
    }
}

impl World {
    pub(super) fn restrict(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        let users = names(&request["users"]);
        let is_below =
            |other: &String| may_manage(chat, user, chat.role(other).unwrap_or_default());
        require(users.iter().all(is_below), "forbidden")?;
        let members = Vec::from_iter(users.iter().filter(|other| chat.role(other).is_some()));
        let kind = text(&request["type"]).strip_prefix("member.").unwrap();
        if kind == "ban" {
            self.remove(chat, user, &users)?;
        }
        for other in &users {
            let key = |kind| (other.clone(), kind);
            let (has_changed, restriction) = if kind == "unban" {
                chat.restrictions.remove(&key("ban"));
                (chat.restrictions.remove(&key("timeout")).is_some(), None)
            } else {
                let (kind, now) = (if kind == "ban" { "ban" } else { "timeout" }, self.tick());
                (*chat.restrictions.entry(key(kind)).or_insert(now) == now, Some(kind))
            };
            if has_changed && members.contains(&other) {
                self.tell_restriction(chat, other, restriction);
            }
        }
        Ok(json!({}))
    }

    pub(super) fn tell_restriction(&mut self, chat: &Chat, user: &str, restriction: Option<&str>) {
        self.tell(chat, user, json!({"type": "member.restricted", "restriction": restriction}));
    }

    pub(super) fn restrictions(&self, user: &str, request: &Value) -> Outcome<Listing> {
        let chat = self.overseen(user, request)?;
        let mut all = Vec::from_iter(&chat.restrictions);
        all.sort_by_key(|((user, kind), _)| (user, *kind == "ban"));
        let all = all.into_iter().map(|((user, kind), moment)| {
            (0, json!({"user": user, "restriction": kind, "at": at(*moment)}))
        });
        Ok(Listing { is_in_order: true, ..Listing::new("restrictions", "/user", all) })
    }
}
