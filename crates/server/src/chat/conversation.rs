//! The conversation that the chat has open. Input is sent to it, and its messages are marked read.

use serde_json::Value;
use tidings_client::{Client, Sending};
use tidings_protocol::{ConversationId, UserId, event::Message, request::ReceiptMark};
use tokio::{sync::watch, task::JoinHandle};

pub enum Destination {
    Peer(UserId),
    Conversation(ConversationId),
}

pub struct CurrentConversation {
    client: Client,
    destination: Destination,
    shown_seq: watch::Sender<u64>,
    receipts: JoinHandle<()>,
}

impl CurrentConversation {
    pub fn new(client: Client, destination: Destination) -> Self {
        let mark = match &destination {
            Destination::Peer(peer) => ReceiptMark { to: Some(peer.clone()), ..ReceiptMark::new() },
            Destination::Conversation(id) => {
                ReceiptMark { conversation: Some(*id), ..ReceiptMark::new() }
            }
        };
        let (shown_seq, seqs) = watch::channel(0);
        let receipts = tokio::spawn(send_read_receipts(client.clone(), mark, seqs));
        Self { client, destination, shown_seq, receipts }
    }

    pub fn send(&self, body: &Value) -> Sending {
        match &self.destination {
            Destination::Peer(peer) => self.client.send(peer, body),
            Destination::Conversation(id) => self.client.send_in(*id, body),
        }
    }

    /// Marks a printed message as read, if it belongs to this conversation.
    pub fn mark_read(&self, message: &Message) {
        let is_ours = match &self.destination {
            Destination::Peer(peer) => message.to.is_some() && message.from.as_ref() == Some(peer),
            Destination::Conversation(id) => message.conversation == *id,
        };
        if is_ours {
            self.shown_seq.send_replace(message.seq);
        }
    }

    /// Waits until the last read receipt is answered.
    pub async fn close(self) {
        drop(self.shown_seq);
        let _ = self.receipts.await;
    }
}

/// Sends one receipt at a time, always for the latest message, so a long backlog needs only a few.
async fn send_read_receipts(client: Client, mark: ReceiptMark, mut seqs: watch::Receiver<u64>) {
    while seqs.changed().await.is_ok() {
        let read_seq = Some(*seqs.borrow_and_update());
        // Errors are ignored: a receipt is refused once the user is removed or blocked.
        let _ = client.request_patiently(ReceiptMark { read_seq, ..mark.clone() }).await;
    }
}
