//! Streamed messages: opening one, appending to it, closing it, and watching for abandoned ones.

mod append;
mod close;
mod seal;
mod watch;

pub use append::Append;
pub use close::{Close, Verdict};
pub use seal::Seal;
use tidings_protocol::{ConversationId, Error, ErrorCode, Json, StopReason, TextBody};
use tidings_schema::{
    StateUpdate,
    record::Author,
    stream::{OpenStreams, Stream, Streaming},
    tables::{self, STREAM_SHARDS},
};
pub use watch::{CheckStream, ForgetStreams};

use crate::{
    actor::Actor, conversation::Conversation, draft::Draft, loader::Loader, records::Read,
};

/// Gives the body of a message that is being opened its `text`.
pub(super) fn opening_body(body: &Json) -> Result<Json, Error> {
    let why = "a streamed message's `body` is an object, whose `text` is a string";
    TextBody::parse(body).map(|body| body.to_json()).ok_or_else(|| Error::bad_field("body", why))
}

/// The row of the lane's list in which a new stream is noted.
pub(crate) struct ListRead {
    shard: u64,
    row: Read<OpenStreams>,
}

impl ListRead {
    /// `spread` is any evenly spread number.
    pub(super) fn new(loader: &mut Loader, spread: u8) -> Self {
        let shard = u64::from(spread) % STREAM_SHARDS;
        Self { shard, row: loader.read(tables::open_streams(loader.lane).at(shard)) }
    }

    /// `body` must be the message's.
    pub(super) fn check(self, draft: &Draft, body: &Json) -> Result<Opening, Error> {
        let body = opening_body(body)?;
        let folded = TextBody::parse(&body).map_or(0, |body| body.text.len() as u64);
        Ok(Opening {
            shard: self.shard,
            list: draft.get(self.row)?.unwrap_or_default(),
            folded,
            body,
        })
    }
}

/// A stream that has passed every check.
pub(super) struct Opening {
    shard: u64,
    list: OpenStreams,
    folded: u64,
    pub body: Json,
}

impl Opening {
    pub(super) fn store(
        mut self,
        draft: &mut Draft,
        conversation: &mut Conversation,
        seq: u64,
        author: Author,
        is_unchecked: bool,
    ) {
        let stream = Stream {
            author,
            folded: self.folded,
            tail: String::new(),
            body_bytes: self.body.text().len(),
            opened_ms: draft.now_ms,
            folded_ms: draft.now_ms,
            appended_ms: draft.now_ms,
            is_unchecked,
            is_sealed: false,
        };
        draft.put(tables::stream(conversation.id, seq), &stream);
        self.list.insert((conversation.id, seq));
        draft.put(tables::open_streams(draft.lane).at(self.shard), &self.list);
        conversation.state.head.has_side_rows = true;
    }
}

/// Deletes the stream's row. The janitor then takes it off the lane's list.
pub(super) fn end(draft: &mut Draft, conversation: ConversationId, seq: u64) {
    draft.write(tables::stream(conversation, seq).delete());
    draft.announce(StateUpdate::StreamEnded(conversation, seq));
}

fn check_author(actor: &Actor, author: &Author) -> Result<(), Error> {
    if actor.user.as_ref().is_some_and(|user| author.user() != Some(user)) {
        return Err(
            ErrorCode::Forbidden.because("only its sender may add to a message or finish it")
        );
    }
    Ok(())
}

/// The refusal for a message that is not open.
fn not_open(streaming: Streaming) -> Error {
    let why = match streaming {
        Streaming::Never => "the message was not sent with `streaming`",
        Streaming::Finished => "the message is finished",
        Streaming::Stopped(StopReason::Requested) => "the message has been stopped",
        Streaming::Stopped(StopReason::Abandoned) => {
            "the message was closed, because it had been silent or open for too long"
        }
        Streaming::Open => return Error::unreadable(),
    };
    ErrorCode::Conflict.because(why).at("seq")
}
