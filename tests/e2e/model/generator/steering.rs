//! Favours the requests that lead to the cases which a run still lacks, so that it stays short.
//!
//! No case that depends on timing may be used here, or a seed would not repeat its requests.

use super::{Generator, WEIGHTS};

/// Rare cases, with the requests that lead to them. A case that starts with a request's type
/// leads to that request anyway.
#[rustfmt::skip]
const LEADS: &[(&str, &[&str])] = &[
    ("message.send rate_limited", &["conversation.update"]),
    ("thread.list with pages", &["thread.follow"]),
    ("pin.list with pages", &["message.pin"]),
    ("report.list with pages", &["message.report"]),
    ("restriction.list with pages", &["member.timeout", "member.unban"]),
    ("thread_seq with pages", &["message.list", "message.send"]),
    ("page with more on both sides", &["message.list"]),
    ("reached by a contact", &["contact.add", "settings.set", "group.create"]),
    ("reply behind", &["message.send"]),
    ("reply to a deleted root", &["message.delete", "message.send"]),
    ("reply to a hidden root", &["conversation.clear", "message.send"]),
    ("reply to one who unfollowed", &["thread.follow", "message.send"]),
    ("mention of a blocker", &["block.add", "block.remove", "message.send"]),
    ("mention read in its thread", &["receipt.mark", "message.send"]),
    ("deletion of a pinned message", &["message.pin", "message.delete"]),
    ("stop of another's message", &["message.stop"]),
    ("report that repeats", &["message.report"]),
    ("report resolved", &["report.resolve"]),
    ("refused by a ban", &["member.ban", "channel.follow", "message.list"]),
    ("join under a timeout", &["member.timeout", "member.add"]),
    ("add of a banned user", &["member.ban", "member.add"]),
    ("crowd: join", &["member.add"]),
    ("crowd: departure", &["member.remove"]),
    ("crowd: reaction", &["message.react"]),
    ("large: join after a crowd", &["member.remove", "member.add", "block.remove"]),
    ("large: join", &["member.add", "member.remove"]),
    ("large: event conversation.cleared", &["conversation.clear"]),
    ("large: role", &["member.role"]),
    ("large: hidden edit", &["message.edit", "member.add"]),
    ("large: hidden reaction", &["message.react", "member.add"]),
    ("large: mention of all refused", &["message.send"]),
];

impl Generator {
    pub fn steer_towards(&mut self, missing: &[String]) {
        self.leads.clear();
        for case in missing {
            let (first_word, rest) = case.split_once(' ').unwrap_or_default();
            let named = WEIGHTS.iter().find(|(r#type, _)| *r#type == first_word);
            self.leads.extend(named.map(|(r#type, _)| (*r#type, rest.to_owned())));
            let leads = LEADS.iter().filter(|(it, _)| it == case).flat_map(|(_, types)| *types);
            self.leads.extend(leads.map(|r#type| (*r#type, case.clone())));
        }
    }

    /// Sometimes gives a request's type, and the case or the outcome that is wanted of it.
    pub(super) fn lead(&mut self) -> Option<(&'static str, String)> {
        let chance = (8 * self.leads.len() as u32).min(40);
        self.percent(chance).then(|| self.below(self.leads.len())).map(|at| self.leads[at].clone())
    }
}
