//! Tracks which connections on this node watch which conversations.
//!
//! A watch of a channel is a span of its log that only this node knows of. It counts where no follow
//! does, so a follower gets each event once, and by the rules of their follow.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use tidings_protocol::{
    ConversationId, Error, ErrorCode, EventId, limits::CONVERSATION_WATCHES_PER_CONNECTION,
};

use super::{follows::FollowSpan, outbox::Outbox};

#[derive(Default)]
pub struct Watches {
    /// By connection: each conversation, and the id after which the watch reads its log, if it does.
    watched: HashMap<u64, HashMap<ConversationId, Option<EventId>>>,
    /// By conversation, then by connection, for the watches that read a log.
    readers: HashMap<ConversationId, HashMap<u64, Arc<Outbox>>>,
}

impl Watches {
    /// A repeated watch keeps its start, because a slow reader may not have got that far.
    pub fn add(
        &mut self,
        outbox: &Arc<Outbox>,
        conversation: ConversationId,
        reads_after: Option<EventId>,
    ) -> Result<(), Error> {
        let own = self.watched.entry(outbox.id).or_default();
        if own.contains_key(&conversation) {
            return Ok(());
        }
        if own.len() >= CONVERSATION_WATCHES_PER_CONNECTION {
            return Err(ErrorCode::LimitReached.because(format!(
                "a connection may watch at most {CONVERSATION_WATCHES_PER_CONNECTION} conversations"
            )));
        }
        own.insert(conversation, reads_after);
        if reads_after.is_some() {
            self.readers.entry(conversation).or_default().insert(outbox.id, outbox.clone());
        }
        Ok(())
    }

    pub fn remove(&mut self, outbox: &Outbox, conversation: ConversationId) {
        if let Entry::Occupied(mut own) = self.watched.entry(outbox.id) {
            own.get_mut().remove(&conversation);
            if own.get().is_empty() {
                own.remove();
            }
        }
        if let Entry::Occupied(mut readers) = self.readers.entry(conversation) {
            readers.get_mut().remove(&outbox.id);
            if readers.get().is_empty() {
                readers.remove();
            }
        }
    }

    pub fn forget(&mut self, outbox: &Outbox) {
        for conversation in self.watched.remove(&outbox.id).unwrap_or_default().into_keys() {
            self.remove(outbox, conversation);
        }
    }

    /// The connections whose watch reads this conversation's log.
    pub fn readers(&self, conversation: ConversationId) -> impl Iterator<Item = &Arc<Outbox>> {
        self.readers.get(&conversation).into_iter().flat_map(HashMap::values)
    }

    /// The logs that a connection's watches read, each with the id after which it is read.
    pub fn logs(&self, outbox: &Outbox) -> Vec<(ConversationId, EventId)> {
        let own = self.watched.get(&outbox.id).into_iter().flatten();
        own.filter_map(|(conversation, after)| Some((*conversation, (*after)?))).collect()
    }
}

/// The spans of a channel's log after `after` that none of `follows` holds.
pub fn spans_between(
    follows: &[FollowSpan],
    channel: ConversationId,
    mut after: EventId,
) -> Vec<FollowSpan> {
    let span = |joined, left| FollowSpan { channel, joined, left, hidden_seq: 0 };
    let mut own: Vec<_> = follows.iter().filter(|follow| follow.channel == channel).collect();
    own.sort_by_key(|follow| follow.joined);
    let mut spans = Vec::new();
    for follow in own {
        if after < follow.joined {
            spans.push(span(after, Some(follow.joined)));
        }
        let Some(left) = follow.left else { return spans };
        after = after.max(left);
    }
    spans.push(span(after, None));
    spans
}

#[cfg(test)]
mod tests {
    use tidings_protocol::Kind;
    use tidings_schema::ids;

    use super::*;

    /// The user follows from 2 to 4, clears the history at 4, leaves at 6, and follows again at 10.
    /// Posts have the odd ids.
    #[test]
    fn every_post_after_a_watch_began_is_in_exactly_one_span() {
        let channel = ids::named(Kind::Channel, &[]);
        let all = [(2, Some(4)), (4, Some(6)), (10, None)].map(|(joined, left)| FollowSpan {
            channel,
            joined: EventId(joined),
            left: left.map(EventId),
            hidden_seq: 0,
        });
        for (count, after) in (0..=3).flat_map(|count| (0..13).map(move |after| (count, after))) {
            let follows = &all[..count];
            let watched = spans_between(follows, channel, EventId(after));
            for post in (1..15).step_by(2) {
                let holding = |spans: &[FollowSpan]| {
                    spans.iter().filter(|span| span.holds(EventId(post))).count()
                };
                let expected = usize::from(post > after && holding(follows) == 0);
                assert_eq!(holding(&watched), expected, "{count} {after}: {post}");
            }
        }
    }

    #[test]
    fn a_repeated_watch_keeps_its_start_and_a_connection_leaves_nothing_behind() {
        let (channel, group) = (ids::named(Kind::Channel, &[]), ids::named(Kind::Group, &[]));
        let (mut watches, outbox) =
            (Watches::default(), Arc::new(Outbox::new(1, "a".parse().unwrap(), None, 0)));
        watches.add(&outbox, group, None).unwrap();
        for after in [3, 5] {
            watches.add(&outbox, channel, Some(EventId(after))).unwrap();
        }
        assert_eq!(watches.logs(&outbox), [(channel, EventId(3))]);
        assert_eq!([channel, group].map(|id| watches.readers(id).count()), [1, 0]);
        watches.forget(&outbox);
        assert!(watches.watched.is_empty() && watches.readers.is_empty());
    }
}
