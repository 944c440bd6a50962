//! Makes the rows that were saved from damaged data agree with one another.
//!
//! A lost row can leave a hole in a history, or a head that is behind its messages, so that the
//! next message would overwrite one. A lost message becomes a deleted one, and heads move up.

mod rosters;

use std::{collections::BTreeMap, ops::RangeInclusive};

pub use rosters::{Mended, Rebuilt, Rosters};
use serde::Serialize;
use tidings_protocol::{ConversationId, EventId};

use crate::{
    Dataset, IdParts, Lanes,
    format::decode,
    record::{ChannelHead, Head, Membership, Message},
    row::{Item, Row},
    tables::{self, Table},
};

#[derive(Default)]
pub struct Mending {
    histories: BTreeMap<ConversationId, History>,
    dataset: Option<Dataset>,
    lanes: u16,
    lowest_id: Option<EventId>,
}

#[derive(Default)]
struct History {
    /// The furthest that any row has.
    head: Head,
    /// The messages that are there, each stretch with the id of its last.
    stretches: Vec<(RangeInclusive<u64>, EventId)>,
    has_head_row: bool,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct LostMessages {
    pub conversation: ConversationId,
    pub first_seq: u64,
    pub last_seq: u64,
    /// One that keeps ids rising with `seq`.
    #[serde(skip)]
    id: EventId,
}

impl LostMessages {
    pub fn stand_ins(&self) -> impl Iterator<Item = Row> {
        (self.first_seq..=self.last_seq)
            .map(|seq| tables::message(self.conversation, seq).put(&Message::blank(self.id)))
    }
}

impl Mending {
    /// Call with every row, and with a conversation's messages in their order.
    pub fn observe(&mut self, row: &Row) {
        match row.key.partition.table {
            Table::Dataset if row.key == tables::dataset().key => {
                self.dataset = row.value.as_ref().and_then(|value| decode(value).ok())
            }
            Table::Checkpoints => self.lanes += 1,
            Table::Messages => self.observe_message(row).unwrap_or_default(),
            _ => {
                if let Some((conversation, head)) = head_in(row) {
                    let history = self.histories.entry(conversation).or_default();
                    history.has_head_row = true;
                    let rank = |head: &Head| (head.seq, head.floor);
                    history.head = std::cmp::max_by_key(history.head, head, rank);
                }
            }
        }
    }

    fn observe_message(&mut self, row: &Row) -> Option<()> {
        let (conversation, seq) = (
            Item::from_part(row.key.partition.owner.clone())?,
            u64::from_part(row.key.item.clone())?,
        );
        let id = decode::<Message>(row.value.as_ref()?).ok()?.id;
        self.lowest_id = Some(self.lowest_id.map_or(id, |lowest| lowest.min(id)));
        let stretches = &mut self.histories.entry(conversation).or_default().stretches;
        let first =
            stretches.pop_if(|(seqs, _)| seqs.end() + 1 == seq).map(|(seqs, _)| *seqs.start());
        stretches.push((first.unwrap_or(seq)..=seq, id));
        Some(())
    }

    pub fn lost_messages(&self) -> Vec<LostMessages> {
        let mut lost = Vec::new();
        for (&conversation, history) in &self.histories {
            let head = history.mended_head();
            let after_head = (head.seq + 1..=head.seq + 1, head.id);
            let (mut first_seq, mut before) = (head.floor + 1, None);
            for (seqs, id) in history.stretches.iter().chain([&after_head]) {
                if first_seq < *seqs.start() {
                    let id = before.or(self.lowest_id).unwrap_or(*id).min(*id);
                    lost.push(LostMessages {
                        conversation,
                        first_seq,
                        last_seq: seqs.start() - 1,
                        id,
                    });
                }
                (first_seq, before) = (first_seq.max(seqs.end() + 1), Some(*id));
            }
        }
        lost
    }

    /// What is to replace a row whose head is behind its conversation's.
    pub fn raise(&self, row: &Row) -> Option<Row> {
        let (conversation, stored) = head_in(row)?;
        let (head, value) = (self.histories.get(&conversation)?.mended_head(), row.value.as_ref()?);
        let is_channel = crate::ids::kind_of(conversation) == tidings_protocol::Kind::Channel;
        let value = match row.key.partition.table {
            _ if stored.seq >= head.seq => return None,
            Table::Memberships => {
                crate::format::encode(&Membership { head, ..decode(value).ok()? })
            }
            // Outside a channel, this row is behind by design while there are members.
            _ if !is_channel && head == self.histories[&conversation].head => return None,
            _ => {
                let state: ChannelHead = decode(value).ok()?;
                let last_event = state.last_event.max(head.id);
                crate::format::encode(&ChannelHead { head, last_event, ..state })
            }
        };
        Some(Row { value: Some(value), ..row.clone() })
    }

    fn head_of(&self, conversation: ConversationId) -> Head {
        self.histories.get(&conversation).map(History::mended_head).unwrap_or_default()
    }

    /// For the conversations that have messages, and no row left with their head.
    pub fn missing_heads(&self) -> impl Iterator<Item = Row> {
        let headless = self.histories.iter().filter(|(_, history)| !history.has_head_row);
        headless.map(|(conversation, history)| {
            let head = history.mended_head();
            let state = ChannelHead { head, last_event: head.id, ..ChannelHead::default() };
            tables::channel_head(*conversation).put(&state)
        })
    }

    /// One that honours no cursor, since events that a client has yet to get may be lost.
    pub fn dataset(&self, epoch: u32, now_ms: u64) -> Dataset {
        let (lanes, created_ms) = match &self.dataset {
            Some(saved) => (saved.lanes, saved.created.unix_ms()),
            None => (
                Lanes::new(self.lanes).unwrap_or(Lanes::ONE),
                self.lowest_id.map_or(now_ms, |id| id.unix_ms()),
            ),
        };
        Dataset::new(lanes, epoch, created_ms)
    }
}

impl History {
    fn mended_head(&self) -> Head {
        let mut head = self.head;
        if let Some((seqs, id)) = self.stretches.last().filter(|(seqs, _)| *seqs.end() > head.seq) {
            (head.seq, head.id, head.own_time) = (*seqs.end(), *id, None);
        }
        head
    }
}

/// A channel's memberships keep none.
fn head_in(row: &Row) -> Option<(ConversationId, Head)> {
    let (key, value) = (&row.key, row.value.as_ref()?);
    match key.partition.table {
        Table::Memberships if key.partition.bucket == 0 => {
            Some((Item::from_part(key.item.clone())?, decode::<Membership>(value).ok()?.head))
        }
        Table::ChannelHeads => {
            let conversation = Item::from_part(key.partition.owner.clone())?;
            Some((conversation, decode::<ChannelHead>(value).ok()?.head))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mending(head: Option<Head>, seqs: &[u64]) -> (Mending, Row) {
        let (ann, ben) = ("ann".parse().unwrap(), "ben".parse().unwrap());
        let (chat, mut mending) = (crate::ids::direct(&ann, &ben), Mending::default());
        let member = Membership { head: head.unwrap_or_default(), ..Membership::default() };
        let row = tables::membership(&ann, chat).put(&member);
        head.inspect(|_| mending.observe(&row));
        for seq in seqs {
            mending.observe(&tables::message(chat, *seq).put(&Message::blank(EventId(100 + seq))));
        }
        (mending, row)
    }

    fn lost(mending: &Mending) -> Vec<(u64, u64)> {
        mending.lost_messages().iter().map(|lost| (lost.first_seq, lost.last_seq)).collect()
    }

    #[test]
    fn every_hole_above_the_floor_is_listed_and_a_whole_history_is_left_alone() {
        let head = Some(Head { seq: 12, floor: 2, ..Head::default() });
        assert_eq!(lost(&mending(head, &[1, 5, 6, 9]).0), [(3, 4), (7, 8), (10, 12)]);
        let (whole, row) = mending(head, &Vec::from_iter(3..=12));
        assert_eq!((lost(&whole), whole.raise(&row)), (vec![], None));
    }

    #[test]
    fn no_later_message_can_overwrite_one_that_was_saved() {
        let (behind, row) = mending(Some(Head { seq: 1, ..Head::default() }), &[1, 2, 3]);
        let raised: Membership = decode(&behind.raise(&row).unwrap().value.unwrap()).unwrap();
        assert_eq!((raised.head.seq, raised.head.id), (3, EventId(103)));

        let heads = Vec::from_iter(mending(None, &[1, 2, 3]).0.missing_heads());
        assert_eq!(Vec::from_iter(heads.iter().map(|row| head_in(row).unwrap().1.seq)), [3]);
    }
}
