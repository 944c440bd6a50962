//! From a message's id to its place. A commit has one row for all its messages, so it costs little.

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, EventId};

use crate::{Delivery, Event, Recipients, tables::trail_bucket};

pub type Trail = Vec<Mark>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// From the trail's first id, which is shorter than an id.
    offset: u64,
    pub conversation: ConversationId,
    pub seq: u64,
    /// `None` in a channel.
    pub inboxes: Option<u32>,
}

/// The messages among a commit's deliveries: a trail for each bucket, with its first id.
pub fn lay(deliveries: &[Delivery]) -> Vec<(EventId, Trail)> {
    let mut trails: Vec<(EventId, Trail)> = Vec::new();
    for Delivery { id, recipients, event, .. } in deliveries {
        let Event::Message { conversation, seq } = *event else { continue };
        let inboxes = match recipients {
            Recipients::Users(users) => Some(users.len() as u32),
            Recipients::Followers(_) => None,
        };
        let mark = |first: EventId| Mark { offset: id.0 - first.0, conversation, seq, inboxes };
        match trails.last_mut().filter(|(first, _)| trail_bucket(*first) == trail_bucket(*id)) {
            Some((first, trail)) => trail.push(mark(*first)),
            None => trails.push((*id, vec![mark(*id)])),
        }
    }
    trails
}

pub fn find((first, trail): &(EventId, Trail), id: EventId) -> Option<Mark> {
    trail.iter().find(|mark| Some(mark.offset) == id.0.checked_sub(first.0)).copied()
}

#[cfg(test)]
mod tests {
    use tidings_protocol::Kind;

    use super::*;
    use crate::ids;

    #[test]
    fn a_commit_that_spans_two_buckets_is_found_in_both() {
        let (conversation, edge) = (ids::named(Kind::Channel, &[]), 1 << 36);
        let delivery = |(id, event)| Delivery {
            id: EventId(id),
            recipients: Recipients::Followers(conversation),
            event,
            message: None,
        };
        let message = |seq| Event::Message { conversation, seq };
        let other = Event::Dissolved { conversation };
        let events =
            [(edge - 3, message(1)), (edge - 2, other), (edge - 1, message(2)), (edge, message(3))];
        let trails = lay(&events.map(delivery));
        let seq = |trail, id| find(&trails[trail], EventId(id)).map(|mark| mark.seq);
        assert_eq!(
            [4, 3, 2, 1, 0].map(|back| seq(0, edge - back)),
            [None, Some(1), None, Some(2), None]
        );
        assert_eq!((trails.len(), seq(1, edge)), (2, Some(3)));
    }
}
