//! The fan-outs of a lane, whose conversations take turns. It does no I/O.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use tidings_protocol::ConversationId;
use tidings_schema::notification_queue::FanOut;
use tokio::time::Instant;

/// Where bursts collapse, a busy group is gone through at most this often.
const REST: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Rotation {
    /// Each conversation of `groups` that is not having its turn.
    turns: VecDeque<ConversationId>,
    groups: BTreeMap<ConversationId, Group>,
    len: usize,
}

#[derive(Default)]
struct Group {
    fan_outs: VecDeque<FanOut>,
    is_begun: bool,
    /// The services that got jobs from its last turn.
    services: Vec<Arc<str>>,
    rests_until: Option<Instant>,
}

impl Rotation {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_idle(&self) -> bool {
        self.groups.is_empty()
    }

    pub fn fan_outs(&self) -> Vec<FanOut> {
        self.groups.values().flat_map(|group| &group.fan_outs).copied().collect()
    }

    pub fn add(&mut self, new: FanOut, collapses: bool) {
        let group = self.groups.entry(new.burst.conversation).or_insert_with(|| {
            self.turns.push_back(new.burst.conversation);
            Group { is_begun: new.next_number > 0, ..Group::default() }
        });
        let can_join = collapses && group.fan_outs.len() > usize::from(group.is_begun);
        match group.fan_outs.back_mut().filter(|_| can_join) {
            Some(last) => {
                last.burst.extend(new.burst);
                last.is_for_everybody |= new.is_for_everybody;
                last.members_left = last.members_left.max(new.members_left);
            }
            None => {
                group.fan_outs.push_back(new);
                self.len += 1;
            }
        }
    }

    /// Begins up to `most` turns. A group waits while none of its services wants more jobs, so that
    /// the queues stay short and the next group soon has its turn.
    pub fn begin_turns(
        &mut self,
        most: usize,
        now: Instant,
        wants_jobs: impl Fn(&str) -> bool,
    ) -> Vec<FanOut> {
        let mut begun = Vec::new();
        self.turns.retain(|conversation| {
            let Some(group) = self.groups.get_mut(conversation) else { return false };
            if begun.len() == most || group.rests_until.is_some_and(|end| now < end) {
                return true;
            }
            let Some(next) = group.fan_outs.front() else {
                self.groups.remove(conversation);
                return false;
            };
            let is_wanted =
                group.services.is_empty() || group.services.iter().any(|name| wants_jobs(name));
            if is_wanted {
                group.is_begun = true;
                begun.push(*next);
            }
            !is_wanted
        });
        begun
    }

    /// `rest` is what is left of the fan-out, if anything.
    pub fn end_turn(
        &mut self,
        conversation: ConversationId,
        (rest, services): (Option<FanOut>, Vec<Arc<str>>),
        collapses: bool,
        now: Instant,
    ) {
        let Some(group) = self.groups.get_mut(&conversation) else { return };
        group.fan_outs.pop_front();
        match rest {
            Some(rest) => group.fan_outs.push_front(rest),
            None => {
                (group.is_begun, group.rests_until) = (false, collapses.then(|| now + REST));
                self.len -= 1;
            }
        }
        group.services = services;
        self.turns.push_back(conversation);
    }
}

#[cfg(test)]
mod tests {
    use tidings_protocol::{EventId, Kind};
    use tidings_schema::{ids::named, notification_queue::Burst};

    use super::*;

    fn fan_out(group: u8, seq: u64) -> FanOut {
        let burst = Burst::of_one(named(Kind::Group, &[&[group]]), seq, EventId(seq));
        FanOut { burst, is_for_everybody: true, next_number: 0, members_left: 9 }
    }

    #[test]
    fn a_group_with_many_messages_gets_no_more_turns_than_one_with_few() {
        let (mut rotation, now, mut order) = (Rotation::default(), Instant::now(), Vec::new());
        for (group, seq) in [(0, 1), (0, 2), (0, 3), (1, 11), (1, 12)] {
            rotation.add(fan_out(group, seq), false);
        }
        while let Some(turn) = rotation.begin_turns(1, now, |_| true).pop() {
            order.push(turn.burst.first_seq);
            rotation.end_turn(turn.burst.conversation, (None, vec!["a".into()]), false, now);
            assert!(order.len() < 2 || rotation.begin_turns(1, now, |_| false).is_empty());
        }
        assert_eq!((order, rotation.len(), rotation.is_idle()), (vec![1, 11, 2, 12, 3], 0, true));
    }

    #[test]
    fn later_bursts_join_one_another_but_not_the_one_that_has_begun() {
        let (mut rotation, now) = (Rotation::default(), Instant::now());
        let seqs = |turns: Vec<FanOut>| {
            Vec::from_iter(turns.iter().map(|one| (one.burst.first_seq, one.burst.last_seq)))
        };
        [1, 2].into_iter().for_each(|seq| rotation.add(fan_out(0, seq), true));
        assert_eq!(seqs(rotation.begin_turns(9, now, |_| true)), [(1, 2)]);
        [3, 4].into_iter().for_each(|seq| rotation.add(fan_out(0, seq), true));
        rotation.end_turn(fan_out(0, 0).burst.conversation, (None, Vec::new()), true, now);
        assert_eq!(seqs(rotation.begin_turns(9, now, |_| true)), []);
        assert_eq!(seqs(rotation.begin_turns(9, now + REST, |_| true)), [(3, 4)]);
    }
}
