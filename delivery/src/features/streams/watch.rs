//! What the janitor does with the streams on a lane's list.

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, Delta, StopReason};
use tidings_schema::{
    Lanes,
    row::Key,
    stream::{OpenStreams, Stream},
    tables,
};
use tidings_store::Headroom;

use super::{Close, append::whole, end};
use crate::{
    actor::Actor,
    conversation::Conversation,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{ConversationRule, Decision, Rule},
};

/// Closes a stream if it is abandoned. Otherwise it broadcasts the text, for gateways that lack it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckStream {
    pub seq: u64,
    pub idle_since_ms: u64,
}

impl CheckStream {
    fn close(&self) -> Close {
        Close::stop(self.seq, StopReason::Abandoned)
    }
}

impl ConversationRule for CheckStream {
    const ALLOWS_ABSENT: bool = true;
    type Reads = <Close as ConversationRule>::Reads;

    fn first_read(&self, conversation: ConversationId) -> Option<Key> {
        self.close().first_read(conversation)
    }

    fn reads(
        &self,
        loader: &mut Loader,
        conversation: &Conversation,
        actor: &Actor,
    ) -> Self::Reads {
        self.close().reads(loader, conversation, actor)
    }

    fn decide(
        &self,
        reads: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let (id, seq) = (conversation.id, self.seq);
        let Some(stream) = draft.get(reads.0)? else { return Ok(Outcome::Done) };
        let is_kept = seq > conversation.head().floor;
        let message = is_kept.then(|| reads.1.message.get(draft, conversation, 0)).transpose()?;
        match message.filter(|message| message.is_open()) {
            None => end(draft, id, seq),
            Some(_) if stream.is_abandoned(self.idle_since_ms, draft.now_ms) => {
                return self.close().decide(reads, draft, conversation, actor);
            }
            Some(message) => {
                let delta = Delta {
                    conversation: id,
                    seq,
                    offset: 0,
                    text: whole(&stream, &message)?.text,
                };
                draft.broadcast(conversation.readers(seq), delta);
            }
        }
        Ok(Outcome::Done)
    }

    fn weight(&self) -> usize {
        4096
    }

    fn is_idempotent(&self) -> bool {
        true
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }
}

/// Takes closed streams off one row of a lane's list.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ForgetStreams {
    pub lane: u16,
    pub shard: u64,
    pub streams: OpenStreams,
}

impl Rule for ForgetStreams {
    type Reads = (Read<OpenStreams>, Vec<Read<Stream>>);

    fn lane(&self, _: Lanes) -> u16 {
        self.lane
    }

    fn reads(&self, loader: &mut Loader, _: &Actor) -> Self::Reads {
        let rows =
            self.streams.iter().map(|(id, seq)| loader.read(tables::stream(*id, *seq))).collect();
        (loader.read(tables::open_streams(self.lane).at(self.shard)), rows)
    }

    fn decide(&self, (list, rows): Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        let mut list = draft.get(list)?.unwrap_or_default();
        // The janitor may have read the list in the middle of the commit that opened a stream.
        for (stream, row) in self.streams.iter().zip(rows) {
            if matches!(draft.get(row), Ok(None)) {
                list.remove(stream);
            }
        }
        let slot = tables::open_streams(self.lane).at(self.shard);
        draft.write(slot.put_or_delete((!list.is_empty()).then_some(&list)));
        Ok(Outcome::Done)
    }

    fn is_idempotent(&self) -> bool {
        true
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }
}
