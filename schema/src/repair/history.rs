//! Repairs message histories and their heads.
//!
//! A lost row can leave a hole in a history, or a head that is behind its messages, so that the
//! next message would overwrite one. A lost message becomes a deleted one, and heads move up.

use std::{collections::BTreeMap, ops::RangeInclusive};

use serde::Serialize;
use tidings_protocol::{ConversationId, EventId};

use crate::{
    Dataset, IdParts, Lanes,
    dataset::LOST_CLAIM,
    format::decode,
    record::{ChannelHead, Head, Membership, Message},
    row::{Item, Row},
    tables::{self, Table},
    timeline::Timestamp,
};

#[derive(Default)]
pub struct HistoryRepair {
    histories: BTreeMap<ConversationId, History>,
    dataset: Option<Dataset>,
    lanes: u16,
    lowest_id: Option<EventId>,
}

#[derive(Default)]
struct History {
    /// The highest head that any row has.
    head: Head,
    /// The runs of consecutive messages that survive, each with the timestamp of its last.
    runs: Vec<(RangeInclusive<u64>, Timestamp)>,
    /// The timestamp of the first message that survives.
    first: Option<Timestamp>,
    has_head_row: bool,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct LostMessages {
    pub conversation: ConversationId,
    pub first_seq: u64,
    pub last_seq: u64,
    /// The placeholders' timestamp, chosen so that neither ids nor times fall as `seq` rises.
    #[serde(skip)]
    timestamp: Timestamp,
}

impl LostMessages {
    pub fn placeholders(&self) -> impl Iterator<Item = Row> {
        let blank =
            Message { own_time: self.timestamp.own_time(), ..Message::blank(self.timestamp.id) };
        (self.first_seq..=self.last_seq)
            .map(move |seq| tables::message(self.conversation, seq).put(&blank))
    }
}

impl HistoryRepair {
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
        let timestamp = decode::<Message>(row.value.as_ref()?).ok()?.timestamp();
        let id = timestamp.id;
        self.lowest_id = Some(self.lowest_id.map_or(id, |lowest| lowest.min(id)));
        let history = self.histories.entry(conversation).or_default();
        history.first.get_or_insert(timestamp);
        let runs = &mut history.runs;
        let first = runs.pop_if(|(seqs, _)| seqs.end() + 1 == seq).map(|(seqs, _)| *seqs.start());
        runs.push((first.unwrap_or(seq)..=seq, timestamp));
        Some(())
    }

    pub fn lost_messages(&self) -> Vec<LostMessages> {
        let mut lost = Vec::new();
        for (&conversation, history) in &self.histories {
            let head = history.repaired_head();
            let after_head = (head.seq + 1..=head.seq + 1, head.timestamp());
            let first = history.first.unwrap_or(head.timestamp());
            let earliest = Timestamp { id: self.lowest_id.unwrap_or(first.id), ..first };
            let (mut first_seq, mut before) = (head.floor + 1, None);
            for (seqs, last) in history.runs.iter().chain([&after_head]) {
                if first_seq < *seqs.start() {
                    let Timestamp { id, unix_ms } = before.unwrap_or(earliest);
                    let id = id.min(last.id);
                    let timestamp = Timestamp { id, unix_ms: unix_ms.min(id.unix_ms()) };
                    lost.push(LostMessages {
                        conversation,
                        first_seq,
                        last_seq: seqs.start() - 1,
                        timestamp,
                    });
                }
                (first_seq, before) = (first_seq.max(seqs.end() + 1), Some(*last));
            }
        }
        lost
    }

    /// Returns a replacement for a row whose head is behind its conversation's.
    pub fn raise_head(&self, row: &Row) -> Option<Row> {
        let (conversation, stored) = head_in(row)?;
        let (head, value) =
            (self.histories.get(&conversation)?.repaired_head(), row.value.as_ref()?);
        let is_channel = crate::ids::kind_of(conversation) == tidings_protocol::Kind::Channel;
        let value = match row.key.partition.table {
            _ if stored.seq >= head.seq => return None,
            Table::Memberships => {
                // In a large group, this copy is behind by design.
                let member = decode(value).ok().filter(|member| !Membership::is_logged(member))?;
                crate::format::encode(&Membership { head, ..member })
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

    pub(super) fn head_of(&self, conversation: ConversationId) -> Head {
        self.histories.get(&conversation).map(History::repaired_head).unwrap_or_default()
    }

    /// Returns head rows for the conversations that have messages but have lost every row with
    /// their head.
    pub fn missing_heads(&self) -> impl Iterator<Item = Row> {
        let headless = self.histories.iter().filter(|(_, history)| !history.has_head_row);
        headless.map(|(conversation, history)| {
            let head = history.repaired_head();
            let state = ChannelHead { head, last_event: head.id, ..ChannelHead::default() };
            tables::channel_head(*conversation).put(&state)
        })
    }

    /// Returns a data set that refuses every old cursor, since events that a client has not
    /// received may be lost.
    pub fn dataset(&self, epoch: u32, now_ms: u64) -> Dataset {
        let (lanes, created_ms) = match &self.dataset {
            Some(saved) => (saved.lanes, saved.created.unix_ms()),
            None => (
                Lanes::new(self.lanes).unwrap_or(Lanes::ONE),
                self.lowest_id.map_or(now_ms, |id| id.unix_ms()),
            ),
        };
        let mut dataset = Dataset::new(lanes, epoch, created_ms);
        dataset.format = self.dataset.as_ref().map(|saved| saved.format).unwrap_or_default();
        dataset.tenant_claim = self
            .dataset
            .as_ref()
            .map_or(Some(LOST_CLAIM.into()), |saved| saved.tenant_claim.clone());
        dataset
    }

    pub(super) fn has_tenants(&self) -> bool {
        self.dataset.as_ref().is_some_and(Dataset::has_tenants)
    }
}

impl History {
    fn repaired_head(&self) -> Head {
        let mut head = self.head;
        if let Some((seqs, last)) = self.runs.last().filter(|(seqs, _)| *seqs.end() > head.seq) {
            (head.seq, head.id, head.own_time) = (*seqs.end(), last.id, last.own_time());
            // The messages beyond the head may be of any kind.
            (head.trailing_replies, head.has_side_rows) = (0, true);
            (head.last_reply, head.last_mention_of_all) = (head.seq, head.seq);
        }
        head
    }
}

/// Returns the head that a row stores. A channel's memberships store none.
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

    fn histories(head: Option<Head>, seqs: &[u64]) -> (HistoryRepair, Row) {
        let (ann, ben) = ("ann".parse().unwrap(), "ben".parse().unwrap());
        let (chat, mut histories) = (crate::ids::direct(&ann, &ben), HistoryRepair::default());
        let member = Membership { head: head.unwrap_or_default(), ..Membership::default() };
        let row = tables::membership(&ann, chat).put(&member);
        head.inspect(|_| histories.observe(&row));
        for seq in seqs {
            histories
                .observe(&tables::message(chat, *seq).put(&Message::blank(EventId(100 + seq))));
        }
        (histories, row)
    }

    fn lost(histories: &HistoryRepair) -> Vec<(u64, u64)> {
        histories.lost_messages().iter().map(|lost| (lost.first_seq, lost.last_seq)).collect()
    }

    #[test]
    fn every_hole_above_the_floor_is_listed_and_a_whole_history_is_left_alone() {
        let head = Some(Head { seq: 12, floor: 2, ..Head::default() });
        assert_eq!(lost(&histories(head, &[1, 5, 6, 9]).0), [(3, 4), (7, 8), (10, 12)]);
        let (whole, row) = histories(head, &Vec::from_iter(3..=12));
        assert_eq!((lost(&whole), whole.raise_head(&row)), (vec![], None));
    }

    #[test]
    fn placeholders_among_imported_messages_keep_time_from_falling() {
        let (mut repair, row) = histories(Some(Head { seq: 1, ..Head::default() }), &[]);
        let chat = head_in(&row).unwrap().0;
        for (seq, own_time) in [(2, 1000), (4, 2000)] {
            let message = Message { own_time: Some(own_time), ..Message::blank(EventId(seq)) };
            repair.observe(&tables::message(chat, seq).put(&message));
        }
        let lost = repair.lost_messages();
        let placeholders = lost.iter().flat_map(LostMessages::placeholders);
        let times =
            placeholders.map(|row| decode::<Message>(&row.value.unwrap()).unwrap().own_time);
        assert_eq!(Vec::from_iter(times), [Some(1000), Some(1000)]);
        assert_eq!(repair.head_of(chat).own_time, Some(2000));
    }

    #[test]
    fn no_later_message_can_overwrite_one_that_was_saved() {
        let (behind, row) = histories(Some(Head { seq: 1, ..Head::default() }), &[1, 2, 3]);
        let raised: Membership = decode(&behind.raise_head(&row).unwrap().value.unwrap()).unwrap();
        assert_eq!((raised.head.seq, raised.head.id), (3, EventId(103)));

        let heads = Vec::from_iter(histories(None, &[1, 2, 3]).0.missing_heads());
        assert_eq!(Vec::from_iter(heads.iter().map(|row| head_in(row).unwrap().1.seq)), [3]);
    }
}
