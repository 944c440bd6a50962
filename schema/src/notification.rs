//! Whether a user is notified of a message. Push notifications and webhooks share this rule.

use tidings_protocol::{ConversationId, Kind, Notify, UserId, push::Silence};

use crate::{
    IdParts,
    access::Access,
    ids::kind_of,
    notification_queue::Burst,
    record::{Head, Membership, Message, Settings},
    thread::ThreadMark,
};

/// A member of a conversation, with all that decides whether they are notified.
#[derive(Clone, Debug)]
pub struct Recipient {
    pub user: UserId,
    pub conversation: ConversationId,
    pub member: Membership,
    pub head: Head,
    pub settings: Settings,
    pub access: Access,
}

/// What depends on both the recipient and the message.
#[derive(Clone, Copy, Debug, Default)]
pub struct Relation {
    pub blocks_sender: bool,
    /// For a reply, the recipient's mark in its thread.
    pub thread: ThreadMark,
}

impl Recipient {
    /// Says why the user is not notified of the message, or `None` if they are. The first match wins.
    pub fn silence(
        &self,
        (seq, message): (u64, &Message),
        relation: Relation,
        now_ms: u64,
    ) -> Option<Silence> {
        let Self { user, member, .. } = self;
        let is_reply = message.thread_seq.is_some();
        // A follower can read or write in the conversation without ever opening the thread.
        let has_own_mark = is_reply && relation.thread.is_following();
        let is_read = message.from.user() == Some(user)
            || if has_own_mark { seq <= member.hidden_seq } else { member.has_read(seq) }
            || (is_reply && seq <= relation.thread.read_seq);
        let whatever_it_says = [
            (message.is_deleted() || seq <= self.head.floor, Silence::Deleted),
            (is_read, Silence::Read),
            (message.is_open(), Silence::Streaming),
            (self.access.shuts_out(now_ms), Silence::Banned),
            (relation.blocks_sender, Silence::Blocked),
            // The message's own time counts, so that nothing piles up for the end of the quiet time.
            (message.finished().unix_ms() < self.settings.quiet_before(), Silence::QuietTime),
            (member.preferences.notify == Some(Notify::None), Silence::NotifyNone),
        ];
        let is_to_crowd = message.is_to_crowd || kind_of(self.conversation) == Kind::Channel;
        let unless_mentioned = [
            (member.muted, Silence::Muted),
            (!member.wants_notifications(is_to_crowd), Silence::NotMentioned),
            (is_reply && !relation.thread.is_following(), Silence::NotFollowing),
        ];
        let is_mentioned = message.mentions(user);
        let mut reasons = whatever_it_says
            .into_iter()
            .chain(unless_mentioned.into_iter().filter(|_| !is_mentioned));
        reasons.find_map(|(holds, silence)| holds.then_some(silence))
    }
}

impl Membership {
    /// Whether the message is read, hidden from the user or their own, as far as this row tells.
    pub fn has_read(&self, seq: u64) -> bool {
        seq <= self.read_seq.max(self.hidden_seq) || self.own_messages.contains(seq)
    }

    /// Of a message to a crowd, only those are notified who asked for every message.
    pub fn wants_notifications(&self, is_to_crowd: bool) -> bool {
        let level = self.preferences.notify;
        !self.muted && level.map_or(!is_to_crowd, |level| level == Notify::All)
    }

    /// No message up to here can notify the user. Replies may be unread below the read mark.
    pub fn notified_after(&self, burst: &Burst, head: &Head) -> u64 {
        let read_seq = if head.last_reply < burst.first_seq { self.read_seq } else { 0 };
        read_seq.max(self.hidden_seq).max(head.floor).max(burst.first_seq.saturating_sub(1))
    }

    /// False only if no message of the burst can notify the user, so that none need be read.
    pub fn may_be_notified(&self, burst: &Burst, head: &Head) -> bool {
        let after = self.notified_after(burst, head);
        let may_be_mentioned = self.last_mention.max(head.last_mention_of_all) > after;
        burst.last_seq.saturating_sub(after) > self.own_messages.count_in(after, burst.last_seq)
            && self.preferences.notify != Some(Notify::None)
            && (self.wants_notifications(false) || may_be_mentioned)
    }
}

#[cfg(test)]
mod tests {
    use tidings_protocol::{Json, Mentions};

    use super::*;
    use crate::{
        ids::{first_id_at, named},
        record::Author,
    };

    const NOW: u64 = 1_798_200_000_000;

    type Case = (Recipient, Message, Relation);

    fn silence(changes: &[fn(&mut Case)]) -> Option<Silence> {
        let (member, head, settings, access) = Default::default();
        let (user, conversation) = ("bob".parse().unwrap(), named(Kind::Group, &[]));
        let message = Message {
            from: Author::User("alice".parse().unwrap()),
            body: Some(crate::format::decode::<Json>(b"\x01\x011").unwrap()),
            ..Message::blank(first_id_at(NOW))
        };
        let recipient = Recipient { user, conversation, member, head, settings, access };
        let mut case = (recipient, message, Relation::default());
        changes.iter().for_each(|change| change(&mut case));
        let (recipient, message, relation) = case;
        let silence = recipient.silence((5, &message), relation, NOW + 60_000);
        let burst = Burst::of_one(conversation, 5, message.id);
        let (last_mention_of_all, last_reply) =
            (message.mentions.map_or(0, |_| 5), message.thread_seq.map_or(0, |_| 5));
        let head = Head { last_mention_of_all, last_reply, ..Head::default() };
        assert!(silence.is_some() || recipient.member.may_be_notified(&burst, &head));
        silence
    }

    #[test]
    fn a_mention_gets_through_a_mute_a_level_and_a_thread_but_nothing_else() {
        let mention: fn(&mut Case) = |case| case.1.mentions = Some(Mentions::All);
        let cases: [(fn(&mut Case), _, _); 11] = [
            (|case| case.0.member.read_seq = 5, Silence::Read, false),
            (|case| case.1.from = Author::User(case.0.user.clone()), Silence::Read, false),
            (|case| case.1.body = None, Silence::Deleted, false),
            (|case| case.0.access.banned_until = u64::MAX, Silence::Banned, false),
            (|case| case.2.blocks_sender = true, Silence::Blocked, false),
            (|case| case.0.settings.quiet_until = NOW + 1, Silence::QuietTime, false),
            (
                |case| case.0.member.preferences.notify = Some(Notify::None),
                Silence::NotifyNone,
                false,
            ),
            (|case| case.0.member.muted = true, Silence::Muted, true),
            (
                |case| case.0.member.preferences.notify = Some(Notify::Mentions),
                Silence::NotMentioned,
                true,
            ),
            (|case| case.1.is_to_crowd = true, Silence::NotMentioned, true),
            (|case| case.1.thread_seq = Some(1), Silence::NotFollowing, true),
        ];
        assert_eq!(silence(&[]), None);
        for (change, reason, yields_to_mention) in cases {
            assert_eq!(silence(&[change]), Some(reason));
            assert_eq!(silence(&[change, mention]), Some(reason).filter(|_| !yields_to_mention));
        }
    }

    #[test]
    fn each_reason_ends_at_its_bound() {
        let reply: fn(&mut Case) =
            |case| (case.1.thread_seq, case.2.thread.following) = (Some(1), Some(true));
        let crowd: fn(&mut Case) = |case| case.1.is_to_crowd = true;
        assert_eq!(silence(&[|case| case.0.member.read_seq = 4]), None);
        assert_eq!(silence(&[|case| case.0.settings.quiet_until = NOW]), None);
        assert_eq!(
            silence(&[crowd, |case| case.0.member.preferences.notify = Some(Notify::All)]),
            None
        );
        assert_eq!(silence(&[reply, |case| case.2.thread.read_seq = 4]), None);
        assert_eq!(silence(&[reply, |case| case.0.member.read_seq = 9]), None);
        assert_eq!(silence(&[reply, |case| case.0.member.hidden_seq = 5]), Some(Silence::Read));
        assert_eq!(
            silence(&[|case| case.0.settings.quiet_ended = NOW + 1]),
            Some(Silence::QuietTime)
        );
        assert_eq!(silence(&[reply, |case| case.2.thread.read_seq = 5]), Some(Silence::Read));
    }
}
