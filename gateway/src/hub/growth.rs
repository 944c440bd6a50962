//! New text of an open message, as it waits in a connection's outbox.

use std::sync::Arc;

use parking_lot::Mutex;
use tidings_protocol::{
    ConversationId, Delta,
    frame::{Frame, encode},
};

/// A conversation and a `seq`.
pub type MessageKey = (ConversationId, u64);

/// A stream's text up to `end` is due to a connection. The event's frame has it from `offset` on.
pub struct Growth {
    pub message: MessageKey,
    pub offset: usize,
    pub end: usize,
    pub(super) text: Arc<Mutex<String>>,
}

impl Growth {
    /// The frame for a connection that has the text up to `offset`.
    pub fn frame_from(&self, offset: usize) -> Option<String> {
        let ((conversation, seq), text) =
            (self.message, self.text.lock().get(offset..self.end)?.into());
        Some(encode(&Frame::Delta(Delta { conversation, seq, offset: offset as u64, text })))
    }
}
