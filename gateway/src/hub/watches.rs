//! Tracks which connections on this node watch which conversations.
//!
//! A watch of a channel or an open group is a span of its log that only this node knows of. It counts where no follow
//! does, so a follower gets each event once, and by the rules of their follow.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use tidings_protocol::{
    ConversationId, Error, ErrorCode, EventId, Kind, limits::CONVERSATION_WATCHES_PER_CONNECTION,
};
use tidings_schema::ids::kind_of;

use super::{follows::FollowSpan, outbox::Outbox};

/// The events after `after`, up to the one with which the group was closed to outsiders.
#[derive(Clone, Copy)]
struct WatchSpan {
    after: EventId,
    through: Option<EventId>,
}

#[derive(Default)]
pub struct Watches {
    /// By connection: each conversation, and the spans of its log that the watch has read.
    watched: HashMap<u64, HashMap<ConversationId, Vec<WatchSpan>>>,
    /// By conversation, then by connection, for the watches that read a log.
    readers: HashMap<ConversationId, HashMap<u64, Arc<Outbox>>>,
    /// How often a group has been closed or a user banned, or may have been.
    pub closings: u64,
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
        if !own.contains_key(&conversation) && own.len() >= CONVERSATION_WATCHES_PER_CONNECTION {
            return Err(ErrorCode::LimitReached.because(format!(
                "a connection may watch at most {CONVERSATION_WATCHES_PER_CONNECTION} conversations"
            )));
        }
        let spans = own.entry(conversation).or_default();
        if let Some(after) = reads_after.filter(|_| spans.iter().all(|span| span.through.is_some()))
        {
            // Only the last closed span is kept, so that a group's admin cannot make the list grow.
            *spans = spans.pop().into_iter().chain([WatchSpan { after, through: None }]).collect();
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

    /// Ends the reading of a group's log after the event `id`. Its watches stay, for who is online.
    pub fn close(&mut self, group: ConversationId, id: EventId) {
        self.closings += 1;
        for connection in self.readers.remove(&group).unwrap_or_default().into_keys() {
            let spans = self.watched.get_mut(&connection).and_then(|own| own.get_mut(&group));
            spans.into_iter().flatten().for_each(|span| _ = span.through.get_or_insert(id));
        }
    }

    /// After missed commits, any group may have been closed. Returns the connections that read one.
    pub fn close_all(&mut self) -> Vec<Arc<Outbox>> {
        self.closings += 1;
        let groups: Vec<_> =
            self.readers.keys().copied().filter(|id| kind_of(*id) == Kind::Group).collect();
        let readers = groups.iter().flat_map(|group| self.readers(*group)).cloned().collect();
        groups.into_iter().for_each(|group| self.close(group, EventId::default()));
        readers
    }

    /// The connections whose watch reads this conversation's log.
    pub fn readers(&self, conversation: ConversationId) -> impl Iterator<Item = &Arc<Outbox>> {
        self.readers.get(&conversation).into_iter().flat_map(HashMap::values)
    }

    /// The spans that only a connection's watches read, and none of its `follows`.
    pub fn spans(&self, outbox: &Outbox, follows: &[FollowSpan]) -> Vec<FollowSpan> {
        let mut all = Vec::new();
        for (conversation, spans) in self.watched.get(&outbox.id).into_iter().flatten() {
            for WatchSpan { after, through } in spans {
                let end = through.map(|id| EventId(id.0 + 1));
                let between = spans_between(follows, *conversation, *after).into_iter();
                all.extend(between.map(|span| FollowSpan {
                    left: span.left.into_iter().chain(end).min(),
                    ..span
                }));
            }
        }
        all
    }
}

/// The spans of a channel's log after `after` that none of `follows` holds.
fn spans_between(
    follows: &[FollowSpan],
    channel: ConversationId,
    mut after: EventId,
) -> Vec<FollowSpan> {
    let span = |joined, left| FollowSpan { channel, joined, left, hidden_seq: 0, is_outside: true };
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
            is_outside: false,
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
        let starts: Vec<_> = watches.spans(&outbox, &[]).iter().map(|span| span.joined).collect();
        assert_eq!(starts, [EventId(3)]);
        assert_eq!([channel, group].map(|id| watches.readers(id).count()), [1, 0]);
        watches.forget(&outbox);
        assert!(watches.watched.is_empty() && watches.readers.is_empty());
    }
}
