//! The conversation that the chat has open. Input is sent to it, and its messages are marked read.

use tidings_client::{Client, NewFile, Sending};
use tidings_protocol::{
    ConversationId, Json, UserId,
    event::Message,
    request::{MessageSend, ReceiptMark},
};
use tokio::{sync::watch, task::JoinHandle};

#[derive(Clone)]
pub enum Destination {
    Peer(UserId),
    Conversation(ConversationId),
}

impl Destination {
    /// A request's `to` and `conversation`.
    pub fn address(&self) -> (Option<UserId>, Option<ConversationId>) {
        match self {
            Self::Peer(peer) => (Some(peer.clone()), None),
            Self::Conversation(id) => (None, Some(*id)),
        }
    }
}

pub struct CurrentConversation {
    client: Client,
    pub destination: Destination,
    shown_seq: watch::Sender<u64>,
    receipts: JoinHandle<()>,
}

impl CurrentConversation {
    pub fn new(client: Client, destination: Destination) -> Self {
        let (to, conversation) = destination.address();
        let mark = ReceiptMark { to, conversation, ..ReceiptMark::new() };
        let (shown_seq, seqs) = watch::channel(0);
        let receipts = tokio::spawn(send_read_receipts(client.clone(), mark, seqs));
        Self { client, destination, shown_seq, receipts }
    }

    /// The client would also count what the chat has looked up but not printed as read.
    pub fn send(&self, body: Json, file: Option<NewFile>) -> Sending {
        let read_seq = Some(*self.shown_seq.borrow());
        let (to, conversation) = self.destination.address();
        let send = MessageSend { read_seq, to, conversation, ..MessageSend::new(body) };
        match file {
            Some(file) => self.client.send_files(send, [file]),
            None => self.client.send_with(send),
        }
    }

    /// Whether this printed message belongs to this conversation.
    pub fn has(&self, message: &Message) -> bool {
        match &self.destination {
            Destination::Peer(peer) => message.to.is_some() && message.from.as_ref() == Some(peer),
            Destination::Conversation(id) => message.conversation == *id,
        }
    }

    /// Marks a printed message as read, if it belongs to this conversation.
    pub fn mark_read(&self, message: &Message) {
        if self.has(message) {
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
