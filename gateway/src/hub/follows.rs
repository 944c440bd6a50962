//! Tracks which connections on this node read the logs of which channels and large groups.
//!
//! A follow is held as a span of event ids. The result is then the same whether the rows read from
//! the store are older or newer than the commits that this node has received.

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    sync::Arc,
};

use tidings_bus::messages::occupancy::{Arrivals, GetArrivals};
use tidings_protocol::{ConversationId, EventId};
use tidings_schema::{Event, SpanChange};

use super::outbox::Outbox;

/// How many changes may queue up while a connection's follows are read. One more restarts the read.
const WAITING_CHANGES: usize = 4096;
/// This many fit one message between nodes, even with the longest names.
const ARRIVALS_PER_REPLY: usize = 2500;

/// The range of event ids in which a user followed a channel, or was in a large group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FollowSpan {
    pub channel: ConversationId,
    pub joined: EventId,
    pub left: Option<EventId>,
    /// The user is told nothing of the messages up to here.
    pub hidden_seq: u64,
    /// The user only watches, and is not a member.
    pub is_outside: bool,
}

impl FollowSpan {
    pub fn holds(&self, id: EventId) -> bool {
        self.joined < id && self.left.is_none_or(|left| id < left)
    }
}

/// The beginning or the end of a span, by its event's id.
#[derive(Clone, Copy)]
pub struct FollowChange {
    pub channel: ConversationId,
    pub id: EventId,
    pub change: SpanChange,
}

impl FollowChange {
    fn apply(self, spans: &mut Vec<FollowSpan>) {
        let Self { channel, id, change } = self;
        let own = spans.iter_mut().filter(|span| span.channel == channel);
        if let SpanChange::End | SpanChange::Restart { .. } = change {
            own.filter(|span| span.holds(id)).for_each(|span| span.left = Some(id));
        }
        if let SpanChange::Begin { hidden_seq } | SpanChange::Restart { hidden_seq } = change
            && !spans.iter().any(|span| span.channel == channel && span.joined == id)
        {
            spans.push(FollowSpan {
                channel,
                joined: id,
                left: None,
                hidden_seq,
                is_outside: false,
            });
        }
    }
}

/// The number says when the spans last changed, by [`Follows::changes`].
type Follower = (Arc<Outbox>, Vec<FollowSpan>, u64);

#[derive(Default)]
pub struct Follows {
    /// By channel, then by connection.
    audiences: HashMap<ConversationId, HashMap<u64, Follower>>,
    /// By connection, for those that follow any.
    channels: HashMap<u64, HashSet<ConversationId>>,
    /// The queued changes of each connection whose follows are being read.
    loading: HashMap<u64, Vec<FollowChange>>,
    changes: u64,
}

impl Follows {
    /// The connections that get this event of a conversation's log.
    pub fn audience(
        &self,
        channel: ConversationId,
        id: EventId,
        event: &Event,
    ) -> impl Iterator<Item = &Arc<Outbox>> {
        self.matching(channel, move |span| span.holds(id) && event.is_shown(span.hidden_seq))
    }

    /// Whether this id is in one of the connection's spans of the channel.
    pub fn holds(&self, outbox: &Outbox, channel: ConversationId, id: EventId) -> bool {
        let follower = self.audiences.get(&channel).and_then(|audience| audience.get(&outbox.id));
        follower.is_some_and(|(_, spans, _)| spans.iter().any(|span| span.holds(id)))
    }

    /// The connections of a large group's members.
    pub fn present(&self, group: ConversationId) -> impl Iterator<Item = &Arc<Outbox>> {
        self.matching(group, |span| span.left.is_none())
    }

    pub fn arrivals(&self, &GetArrivals { conversation, after }: &GetArrivals) -> Arrivals {
        let all = self.audiences.get(&conversation).into_iter().flat_map(HashMap::values);
        let mut new: Vec<_> =
            all.filter(|(.., at)| *at > after).map(|(outbox, _, at)| (*at, &outbox.user)).collect();
        let (more, mut until) = (new.len() > ARRIVALS_PER_REPLY, self.changes);
        if more {
            until = new.select_nth_unstable_by_key(ARRIVALS_PER_REPLY - 1, |(at, _)| *at).1.0;
            new.truncate(ARRIVALS_PER_REPLY);
        }
        Arrivals { users: new.into_iter().map(|(_, user)| user.clone()).collect(), until, more }
    }

    fn matching(
        &self,
        channel: ConversationId,
        matches: impl Fn(&FollowSpan) -> bool,
    ) -> impl Iterator<Item = &Arc<Outbox>> {
        let all = self.audiences.get(&channel).into_iter().flat_map(HashMap::values);
        all.filter(move |(_, spans, _)| spans.iter().any(&matches)).map(|(outbox, ..)| outbox)
    }

    pub fn forget(&mut self, outbox: &Outbox) {
        self.loading.remove(&outbox.id);
        for channel in self.channels.remove(&outbox.id).unwrap_or_default() {
            self.take(outbox, channel);
        }
    }

    pub fn begin_loading(&mut self, outbox: &Outbox) {
        self.forget(outbox);
        self.loading.insert(outbox.id, Vec::new());
    }

    /// Called after commits were missed, because the reads in progress can no longer be updated.
    pub fn abandon_loading(&mut self) {
        self.loading.clear();
    }

    /// Applies the queued changes to `spans`, and subscribes to those that have not ended.
    /// `is_ahead` tells whether an id is beyond this node's position.
    pub fn finish_loading(
        &mut self,
        outbox: &Arc<Outbox>,
        mut spans: Vec<FollowSpan>,
        is_ahead: impl Fn(EventId) -> bool,
    ) -> Option<Vec<FollowSpan>> {
        self.loading.remove(&outbox.id)?.into_iter().for_each(|change| change.apply(&mut spans));
        for span in spans.iter().filter(|span| span.left.is_none_or(&is_ahead)) {
            let mut own = self.take(outbox, span.channel);
            own.push(*span);
            self.put(outbox, span.channel, own);
        }
        Some(spans)
    }

    pub fn apply(&mut self, outbox: &Arc<Outbox>, change: FollowChange) {
        if let Entry::Occupied(mut waiting) = self.loading.entry(outbox.id) {
            waiting.get_mut().push(change);
            if waiting.get().len() > WAITING_CHANGES {
                waiting.remove();
            }
            return;
        }
        let mut spans = self.take(outbox, change.channel);
        change.apply(&mut spans);
        spans.retain(|span| span.left.is_none_or(|left| left > change.id));
        self.put(outbox, change.channel, spans);
    }

    fn take(&mut self, outbox: &Outbox, channel: ConversationId) -> Vec<FollowSpan> {
        self.channels.get_mut(&outbox.id).map(|channels| channels.remove(&channel));
        let Entry::Occupied(mut audience) = self.audiences.entry(channel) else {
            return Vec::new();
        };
        let spans = audience.get_mut().remove(&outbox.id).map(|(_, spans, _)| spans);
        if audience.get().is_empty() {
            audience.remove();
        }
        spans.unwrap_or_default()
    }

    fn put(&mut self, outbox: &Arc<Outbox>, channel: ConversationId, mut spans: Vec<FollowSpan>) {
        if !spans.is_empty() {
            spans.shrink_to_fit();
            self.channels.entry(outbox.id).or_default().insert(channel);
            self.changes += 1;
            self.audiences
                .entry(channel)
                .or_default()
                .insert(outbox.id, (outbox.clone(), spans, self.changes));
        }
    }
}

#[cfg(test)]
mod tests {
    use tidings_protocol::Kind;

    use super::*;

    /// The user follows at 2, leaves at 4, and follows again at 6. Posts have the odd ids.
    #[test]
    fn posts_reach_a_follower_whenever_the_follows_were_read() {
        let channel = tidings_schema::ids::named(Kind::Channel, &[]);
        let kind = |id| if id == 4 { SpanChange::End } else { SpanChange::Begin { hidden_seq: 0 } };
        let change = |id| FollowChange { channel, id: EventId(id), change: kind(id) };
        let post = Event::Message { conversation: channel, seq: 1 };
        let changes =
            |from: u64, to| (from + 1..=to).filter(|id| id % 2 == 0 && *id < 8).map(change);
        for (began, read_at, finished) in
            (0..8).flat_map(|a| (a..8).flat_map(move |b| (a..8).map(move |c| (a, b, c))))
        {
            let (mut follows, outbox) =
                (Follows::default(), Arc::new(Outbox::new(1, "a".parse().unwrap(), None, 0)));
            follows.begin_loading(&outbox);
            let mut stored = Vec::new();
            changes(0, read_at).for_each(|change| change.apply(&mut stored));
            changes(began, finished).for_each(|change| follows.apply(&outbox, change));
            follows.finish_loading(&outbox, stored, |id| id.0 > finished).unwrap();
            for id in finished + 1..8 {
                changes(id - 1, id).for_each(|change| follows.apply(&outbox, change));
                let gets = follows.audience(channel, EventId(id), &post).count() == 1;
                assert!(
                    id % 2 == 0 || gets == [3, 7].contains(&id),
                    "{began} {read_at} {finished}: {id}"
                );
            }
            follows.forget(&outbox);
            assert!(follows.audiences.is_empty() && follows.channels.is_empty());
        }
    }
}
