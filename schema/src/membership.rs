//! What is stored of a user's place in one conversation.

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, EventId, Name, Notify, Role, UserId, answer::Marked};

use crate::{
    format::Since,
    head::{ChannelHead, Head},
    listing::Hour,
    record::Info,
    unread::OwnMessages,
};

/// A user's row for a conversation that they are in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    /// The other user of a direct conversation, unless they have been erased.
    pub peer: Option<UserId>,
    pub role: Role,
    pub joined: EventId,
    pub follow_number: u64,
    /// Messages up to here were sent before joining, or are cleared, and may not be read.
    pub hidden_seq: u64,
    pub delivered_seq: u64,
    pub read_seq: u64,
    pub muted: bool,
    /// Whether the history may hold a message or reaction of theirs from this membership.
    pub has_written: bool,
    pub used_keys: UsedKeys,
    /// A copy of the conversation's head. It is empty for a channel, and stale for a large group.
    pub head: Head,
    /// The marks that the peer still sees, if this user's marks have moved while the peer blocked them.
    #[serde(with = "Since::<2>")]
    pub shown_marks: Option<Marked>,
    /// In a large group, the event at which the user began to read its log. Otherwise zero.
    #[serde(with = "Since::<2>")]
    pub logged_since: EventId,
    /// Whether the user created this large group or accepted an invitation to it.
    #[serde(with = "Since::<2>")]
    pub is_chosen: bool,
    /// The user's own read mark, while they have put it below the one that others see.
    #[serde(with = "Since::<2>")]
    pub lowered_read_seq: Option<u64>,
    /// What the user has sent above their own read mark.
    #[serde(with = "Since::<2>")]
    pub own_messages: OwnMessages,
    #[serde(with = "Since::<2>")]
    pub preferences: Preferences,
    /// When the user last wrote or reacted while the conversation was listed.
    #[serde(with = "Since::<2>")]
    pub active_hour: Hour,
    /// Whether the user joined while the group was open, so that nobody chose them.
    #[serde(with = "Since::<2>")]
    pub walked_in: bool,
    /// The highest `seq` that has ever mentioned the user by name.
    #[serde(with = "Since::<2>")]
    pub last_mention: u64,
    /// The end of the user's timeout, in Unix milliseconds. It is a copy, so that a send needs no read.
    #[serde(with = "Since::<2>")]
    pub timed_out_until: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Preferences {
    /// The last `seq` when the conversation was archived. A later message so ends it without a write.
    pub archived_at: Option<u64>,
    pub pinned: bool,
    pub notify: Option<Notify>,
    /// The data has a row of its own, because every message may rewrite the membership.
    pub has_private_data: bool,
    /// The event at which the user last cleared the history.
    pub cleared: Option<EventId>,
}

impl Membership {
    pub fn marks(&self) -> Marked {
        Marked { delivered_seq: self.delivered_seq, read_seq: self.read_seq }
    }

    pub fn marks_for_others(&self) -> Marked {
        self.shown_marks.unwrap_or(self.marks())
    }

    pub fn is_logged(&self) -> bool {
        self.logged_since != EventId::default()
    }

    /// A large group's head. Just as the group crosses over, its own row may not be stored yet.
    pub fn current_head(&self, stored: &ChannelHead) -> Head {
        let is_current = self.is_logged() && stored.is_large;
        if is_current && stored.head.seq >= self.head.seq { stored.head } else { self.head }
    }

    /// The event after which the user reads the log of a channel or a large group with this `hidden_seq`.
    pub fn span_start(&self) -> EventId {
        self.joined.max(self.logged_since).max(self.preferences.cleared.unwrap_or_default())
    }

    /// The record of the current span, for when it ends.
    pub fn ended_span(&self, conversation: ConversationId) -> Departure {
        Departure { conversation, joined: self.span_start(), hidden_seq: self.hidden_seq }
    }

    /// This membership's row among the user's large groups.
    pub fn as_large_group(&self) -> LargeGroup {
        LargeGroup {
            since: self.span_start(),
            hidden_seq: self.hidden_seq,
            is_chosen: self.is_chosen,
        }
    }

    pub fn is_archived(&self, head: &Head) -> bool {
        self.preferences.archived_at.is_some_and(|seq| self.muted || head.seq <= seq)
    }

    /// Whether the user has cleared the conversation, and no message has come since.
    pub fn is_cleared(&self, head: &Head) -> bool {
        self.preferences.cleared.is_some() && head.seq <= self.hidden_seq
    }

    /// The mark up to which the user's own devices show the conversation as read.
    pub fn own_read_seq(&self) -> u64 {
        self.lowered_read_seq.unwrap_or(self.read_seq).max(self.hidden_seq)
    }

    /// Only messages after this `seq` can be unread.
    pub fn unread_after(&self, head: &Head) -> u64 {
        self.own_read_seq().max(head.floor)
    }

    /// Counts the unread messages. It may include deleted ones and replies, unless
    /// [`Self::is_count_exact`].
    pub fn count_unread(&self, head: &Head) -> u64 {
        let after = self.unread_after(head);
        if head.last_top_level() <= after {
            return 0;
        }
        head.count_after(after).saturating_sub(self.own_messages.count_in(after, head.seq))
    }

    pub fn is_count_exact(&self, head: &Head) -> bool {
        let after = self.unread_after(head);
        head.last_deleted.max(head.last_reply) <= after || head.last_top_level() <= after
    }

    pub fn may_have_unread_mentions(&self, head: &Head) -> bool {
        self.last_mention.max(head.last_mention_of_all) > self.unread_after(head)
    }

    /// Whether the unread count depends on more than the read mark that others see.
    pub fn has_private_marks(&self) -> bool {
        self.lowered_read_seq.is_some() || !self.own_messages.is_empty()
    }

    /// Raises the marks to `seq`, and past any of the user's own messages that follow it.
    pub fn read_through(&mut self, seq: u64) {
        let before = self.own_read_seq();
        let own = self.own_messages.pass(before.max(seq));
        self.read_seq = self.read_seq.max(if own > before { own } else { seq });
        self.delivered_seq = self.delivered_seq.max(self.read_seq);
        self.lowered_read_seq = (own < self.read_seq).then_some(own);
    }

    /// Records that the user sent the message `seq`, having read up to `read_seq`. Returns whether
    /// that leaves earlier messages unread.
    pub fn record_send(&mut self, seq: u64, read_seq: u64) -> bool {
        self.read_through(read_seq.min(seq - 1));
        let is_behind = self.own_read_seq() + 1 < seq;
        if is_behind {
            self.own_messages.insert(seq);
        } else {
            self.read_through(seq);
        }
        is_behind
    }

    /// Makes the messages from `seq` on unread, except for `own`, which the user sent.
    pub fn mark_unread(&mut self, seq: u64, own: &[u64]) {
        if seq <= self.own_read_seq() {
            own.iter().for_each(|seq| self.own_messages.insert(*seq));
            let mark = self.own_messages.pass(seq.saturating_sub(1));
            self.lowered_read_seq = (mark < self.read_seq).then_some(mark);
        }
    }

    /// Hides the messages up to `seq`. The marks that others see stay where they are.
    pub fn clear(&mut self, id: EventId, seq: u64) {
        (self.hidden_seq, self.preferences.cleared) = (seq, Some(id));
        (self.lowered_read_seq, self.own_messages) = Default::default();
    }
}

/// What a connection must know in order to read a large group's log.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LargeGroup {
    pub since: EventId,
    pub hidden_seq: u64,
    pub is_chosen: bool,
}

/// A place in a large group that is kept for a user who had no room for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Invitation {
    pub id: EventId,
    pub role: Role,
    pub by: Option<UserId>,
}

impl Invitation {
    /// An invitation to a group that was deleted does not open a later group of the same id.
    pub fn opens(&self, group: &Info) -> bool {
        group.recreated < self.id
    }
}

/// What is known of the keys that a member has sent with. A key above them all needs no lookup.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum UsedKeys {
    /// The user may have sent with any key during an earlier membership.
    #[default]
    Unknown,
    None,
    UpTo(Name),
}

impl UsedKeys {
    pub fn on_joining(head: Head) -> Self {
        if head.seq == head.deleted_seq { Self::None } else { Self::Unknown }
    }

    /// Whether the key is certainly unused. Longer keys sort higher, so that "10" follows "9".
    pub fn exclude(&self, key: &Name) -> bool {
        match self {
            Self::Unknown => false,
            Self::None => true,
            Self::UpTo(highest) => (key.len(), key) > (highest.len(), highest),
        }
    }

    pub fn add(&mut self, key: &Name) {
        if self.exclude(key) {
            *self = Self::UpTo(key.clone());
        }
    }
}

/// A membership, or a span of a log, that has ended. It is kept as long as the inbox, so that catch-up knows which
/// events the user may still see.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Departure {
    pub conversation: ConversationId,
    pub joined: EventId,
    #[serde(with = "Since::<2>")]
    pub hidden_seq: u64,
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn the_unread_count_is_that_of_the_messages_of_others_above_the_mark() {
        for seed in 0..200 {
            let mut random = StdRng::seed_from_u64(seed);
            let (mut member, mut is_own, mut mark) = (Membership::default(), Vec::new(), 0);
            for _ in 0..200 {
                let (last, shown) = (is_own.len() as u64, member.read_seq);
                let some = random.random_range(0..=last);
                match random.random_range(0..12) {
                    0..5 => is_own.push(false),
                    5..8 => {
                        mark = some.max(mark);
                        let is_behind = is_own[mark as usize..].contains(&false);
                        assert_eq!(member.record_send(last + 1, some), is_behind, "seed {seed}");
                        is_own.push(true);
                    }
                    8 | 9 => {
                        member.read_through(some);
                        mark = some.max(mark);
                    }
                    10 if some > member.hidden_seq => {
                        let own = (some..=last).filter(|seq| is_own[*seq as usize - 1]);
                        member.mark_unread(some, &own.collect::<Vec<_>>());
                        mark = mark.min(some - 1);
                        assert_eq!(member.read_seq, shown, "seed {seed}");
                    }
                    11 if seed % 2 == 0 => {
                        member.clear(EventId(1), last);
                        mark = last;
                        assert_eq!(member.read_seq, shown, "seed {seed}");
                    }
                    _ => {}
                }
                let head = Head { seq: is_own.len() as u64, ..Head::default() };
                let unread = is_own[mark as usize..].iter().filter(|is_own| !**is_own).count();
                assert_eq!(member.count_unread(&head), unread as u64, "seed {seed}");
                assert!(member.read_seq >= shown, "seed {seed}");
            }
        }
    }
}
