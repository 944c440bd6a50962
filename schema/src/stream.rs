//! Streamed messages.
//!
//! An append rewrites only a small [`Stream`] row. Now and then that row's text is *folded* into the
//! message, so that the cost of an append does not grow with the text before it.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, Json, StopReason, TextBody, limits::STREAM_MS};

use crate::record::{Author, Message};

/// The tail is folded when it is this long.
const TAIL_BYTES: usize = 512;
/// It is also folded this often. A fold broadcasts the whole text, which a gateway may have missed.
const FOLD_MS: u64 = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Streaming {
    #[default]
    Never,
    Open,
    Finished,
    Stopped(StopReason),
}

impl Streaming {
    pub fn stopped(self) -> Option<StopReason> {
        if let Self::Stopped(reason) = self { Some(reason) } else { None }
    }
}

/// It exists for as long as its message is open.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Stream {
    pub author: Author,
    /// The bytes of text that the message's row has.
    pub folded: u64,
    /// The text that follows them.
    pub tail: String,
    /// The size of the body with all of the text.
    pub body_bytes: usize,
    pub opened_ms: u64,
    pub folded_ms: u64,
    pub appended_ms: u64,
    /// It holds a client's text that the before-send hook has yet to see.
    pub is_unchecked: bool,
    /// A member has stopped it, and the hook is being shown its text. It takes no more.
    pub is_sealed: bool,
}

/// Leaves out the text, which must not reach a log.
impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({} bytes)", self.offset())
    }
}

impl Stream {
    /// Where the next append starts.
    pub fn offset(&self) -> u64 {
        self.folded + self.tail.len() as u64
    }

    pub fn is_due_for_fold(&self, now_ms: u64) -> bool {
        self.tail.len() >= TAIL_BYTES || now_ms.abs_diff(self.folded_ms) >= FOLD_MS
    }

    /// Whether it has had no append since `idle_since_ms`, or has been open for too long.
    pub fn is_abandoned(&self, idle_since_ms: u64, now_ms: u64) -> bool {
        self.appended_ms < idle_since_ms || now_ms.saturating_sub(self.opened_ms) >= STREAM_MS
    }

    /// The message's body with all of the text. `None` if the message was read before the last fold.
    pub fn body_of(&self, message: &Message) -> Option<TextBody> {
        let mut body = TextBody::parse(message.body.as_ref()?)?;
        let known = (body.text.len() as u64).checked_sub(self.folded)?;
        body.text.push_str(self.tail.get(known as usize..).unwrap_or_default());
        Some(body)
    }

    pub fn json_of(&self, message: &Message) -> Option<Json> {
        self.body_of(message).map(|body| body.to_json())
    }
}

/// Some of the streams that a lane's janitor watches. It may still list one that has been closed.
pub type OpenStreams = BTreeSet<(ConversationId, u64)>;
