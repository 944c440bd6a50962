//! The open conversation: where lines go, and whose messages are marked read.

use serde_json::Value;
use tidings_client::{Client, Sending};
use tidings_protocol::{ConversationId, UserId, event::Message, request::ReceiptMark};
use tokio::{sync::watch, task::JoinHandle};

pub enum Address {
    Peer(UserId),
    Conversation(ConversationId),
}

pub struct Place {
    client: Client,
    address: Address,
    shown_seq: watch::Sender<u64>,
    marking: JoinHandle<()>,
}

impl Place {
    pub fn new(client: Client, address: Address) -> Self {
        let mark = match &address {
            Address::Peer(peer) => ReceiptMark { to: Some(peer.clone()), ..ReceiptMark::new() },
            Address::Conversation(id) => {
                ReceiptMark { conversation: Some(*id), ..ReceiptMark::new() }
            }
        };
        let (shown_seq, seqs) = watch::channel(0);
        let marking = tokio::spawn(keep_marking(client.clone(), mark, seqs));
        Self { client, address, shown_seq, marking }
    }

    pub fn send(&self, body: &Value) -> Sending {
        match &self.address {
            Address::Peer(peer) => self.client.send(peer, body),
            Address::Conversation(id) => self.client.send_in(*id, body),
        }
    }

    /// A message to the user has been printed.
    pub fn shown(&self, message: &Message) {
        let is_here = match &self.address {
            Address::Peer(peer) => message.to.is_some() && message.from.as_ref() == Some(peer),
            Address::Conversation(id) => message.conversation == *id,
        };
        if is_here {
            self.shown_seq.send_replace(message.seq);
        }
    }

    /// Waits until the last mark is answered.
    pub async fn leave(self) {
        drop(self.shown_seq);
        let _ = self.marking.await;
    }
}

/// One mark at a time, so that a long backlog takes few.
async fn keep_marking(client: Client, mark: ReceiptMark, mut seqs: watch::Receiver<u64>) {
    while seqs.changed().await.is_ok() {
        let read_seq = Some(*seqs.borrow_and_update());
        // Refused once the user is removed or blocked, which is no fault of the chat's.
        let _ = client.request_patiently(ReceiptMark { read_seq, ..mark.clone() }).await;
    }
}
