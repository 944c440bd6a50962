//! When two reactions are the same, and how the reactions to a channel's post are found again.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer, Serialize};
use tidings_protocol::{Name, UserId};

/// Variation selectors ask for an emoji as text or as a picture. Keyboards differ in whether they add one.
const PRESENTATION_SELECTORS: [char; 2] = ['\u{FE0E}', '\u{FE0F}'];

/// Each reaction appears once, in the spelling that was used first.
pub type Reactions = BTreeMap<Name, Reactors>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reactors {
    pub count: u64,
    /// It leaves out those who reacted in a channel or a crowded group, who each have a row of their own.
    pub users: BTreeSet<UserId>,
}

pub fn are_same(a: &str, b: &str) -> bool {
    let counts = |char: &char| !PRESENTATION_SELECTORS.contains(char);
    a.chars().filter(counts).eq(b.chars().filter(counts))
}

/// How these reactions spell `reaction`, if it is among them.
pub fn spelling<'a>(reactions: &'a Reactions, reaction: &str) -> Option<&'a Name> {
    reactions.keys().find(|known| are_same(known, reaction))
}

/// The first release stored each spelling as a reaction of its own.
pub(crate) fn merged<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Reactions, D::Error> {
    let stored = Reactions::deserialize(deserializer)?;
    if !stored.keys().any(|reaction| reaction.contains(PRESENTATION_SELECTORS)) {
        return Ok(stored);
    }
    let mut merged = Reactions::new();
    for (reaction, Reactors { count, users }) in stored {
        let all = merged.entry(spelling(&merged, &reaction).cloned().unwrap_or(reaction));
        let all = all.or_default();
        let in_both = all.users.intersection(&users).count() as u64;
        all.count = all.count.saturating_add(count).saturating_sub(in_both);
        all.users.extend(users);
    }
    Ok(merged)
}

/// Lists the rows that hold users' reactions to one post, so that they can be deleted with it.
///
/// New entries go to page 0. When it is full they move to the next free page, which never changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReactionIndex {
    pub digests: BTreeSet<[u8; 16]>,
    /// On page 0: how many pages follow it.
    pub full_pages: u64,
}

#[cfg(test)]
mod tests {
    use tidings_protocol::EventId;

    use super::*;
    use crate::{
        format::{decode, encode},
        record::Message,
    };

    fn reactions(all: &[(&str, u64, &[&str])]) -> Reactions {
        let one = |&(reaction, count, users): &(&str, u64, &[&str])| {
            let users = users.iter().map(|user| user.parse().unwrap()).collect();
            (reaction.parse().unwrap(), Reactors { count, users })
        };
        all.iter().map(one).collect()
    }

    #[test]
    fn only_presentation_selectors_are_ignored() {
        assert!(are_same("👍", "👍\u{FE0F}") && are_same("❤\u{FE0E}", "❤\u{FE0F}"));
        assert!(are_same("1\u{FE0F}\u{20E3}", "1\u{20E3}"));
        assert!(!are_same("👍", "👍🏽") && !are_same("1", "1\u{FE0F}\u{20E3}"));
    }

    #[test]
    fn spellings_that_were_stored_apart_are_read_as_one_reaction() {
        let read = |stored| {
            let message = Message { reactions: reactions(stored), ..Message::blank(EventId(1)) };
            decode::<Message>(&encode(&message)).unwrap().reactions
        };
        assert_eq!(
            read(&[
                ("❤\u{FE0F}", 1, &["a"]),
                ("👍", 2, &["a", "b"]),
                ("👍\u{FE0F}", 2, &["b", "c"])
            ]),
            reactions(&[("❤\u{FE0F}", 1, &["a"]), ("👍", 3, &["a", "b", "c"])])
        );
        assert_eq!(read(&[("👍", 2, &[]), ("👍\u{FE0F}", 3, &[])]), reactions(&[("👍", 5, &[])]));
    }
}
