//! What a load needs from a server's wire protocol.

use anyhow::Result;
use tokio_tungstenite::tungstenite::Message;

use crate::shape::Recipient;

/// What a frame holds besides message bodies.
#[derive(Default)]
pub struct Parsed {
    /// The number of sends that the frame answers. Every server answers them in order.
    pub accepted: usize,
    pub pong: Option<Message>,
}

pub trait Protocol {
    fn send(&self, number: u64, to: Recipient, body: &str) -> Message;

    /// Parses a frame from the server, and fails if it is a refusal.
    fn parse(&self, frame: &[u8]) -> Result<Parsed>;

    /// Whether the sender gets a copy.
    fn echoes(&self, to: Recipient) -> bool;

    /// The frame that acknowledges this one, for a server that wants it.
    fn acknowledge(&self, _frame: &[u8]) -> Option<Message> {
        None
    }
}
