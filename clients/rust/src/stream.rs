//! Writes a streamed message: counts its offsets, joins waiting text, and goes on after an outage.

use std::time::Duration;

use tidings_protocol::{
    Json, TextBody,
    answer::{Revised, Sent},
    request::{MessageAppend, MessageFinish, MessageSend},
};
use tokio::{
    sync::{mpsc, watch},
    time::timeout,
};

use crate::{Client, Error};

/// It fits a frame even if every byte must be escaped.
const APPEND_BYTES: usize = 8 * 1024;
/// An empty append keeps the message open, and finds out if it has been stopped.
const KEEP_ALIVE: Duration = Duration::from_secs(5);

/// An open message. If it is dropped, its text is still written, and the server then closes it as abandoned.
pub struct StreamWriter {
    client: Client,
    sent: Sent,
    text: mpsc::UnboundedSender<String>,
    /// Its sender is dropped once all text is written.
    failure: watch::Receiver<Option<Error>>,
}

impl Client {
    /// Opens a streamed message, as [`send_with`](Self::send_with) sends an ordinary one. Its body
    /// must be an object, whose `text` then grows.
    pub async fn stream(&self, send: MessageSend) -> Result<StreamWriter, Error> {
        let sent = self.send_with(MessageSend { streaming: Some(true), ..send.clone() }).await?;
        let at = |text: &str| MessageAppend {
            conversation: Some(sent.conversation),
            ..MessageAppend::new(sent.seq, 0, text.into())
        };
        // With a key of the app's own, an earlier run may have opened the message and added to it.
        let offset = match (&send.key, TextBody::parse(&send.body)) {
            (None, Some(body)) => body.text.len() as u64,
            _ => self.request_patiently(at("")).await?.offset,
        };
        let ((text, mut waiting), (failed, failure)) =
            (mpsc::unbounded_channel(), watch::channel(None));
        let (client, first) = (self.clone(), MessageAppend { offset, ..at("") });
        tokio::spawn(async move {
            // The failure is known before the queue closes, so that `append` can give it.
            failed.send_replace(write(&client, first, &mut waiting).await.err());
        });
        Ok(StreamWriter { client: self.clone(), sent, text, failure })
    }
}

impl StreamWriter {
    /// The message's `id`, `conversation` and `seq`.
    pub fn sent(&self) -> Sent {
        self.sent
    }

    /// Queues text. It fails if an earlier append was refused, as it is with `conflict` once the message is stopped.
    pub fn append(&self, text: impl Into<String>) -> Result<(), Error> {
        self.text
            .send(text.into())
            .map_err(|_| self.failure.borrow().clone().unwrap_or(Error::Closed))
    }

    /// Waits until an append is refused. Use it in `select!` to cancel the work behind the text.
    pub async fn refused(&mut self) -> Error {
        let failure = self.failure.wait_for(Option::is_some).await;
        failure.ok().and_then(|failure| failure.clone()).unwrap_or(Error::Closed)
    }

    /// Waits until all text is stored, and closes the message. A `body` replaces what was streamed.
    pub async fn finish(self, body: Option<Json>) -> Result<Revised, Error> {
        let Self { client, sent, text, mut failure } = self;
        drop(text);
        while failure.changed().await.is_ok() {}
        let failure = failure.borrow().clone();
        let finish = MessageFinish {
            conversation: Some(sent.conversation),
            body,
            ..MessageFinish::new(sent.seq)
        };
        // What was stored is closed even if the rest was too long.
        let finished = client.request_patiently(finish).await;
        failure.map_or(finished, Err)
    }
}

/// Keeps one append in flight, so text that comes meanwhile joins the next one.
async fn write(
    client: &Client,
    mut append: MessageAppend,
    waiting: &mut mpsc::UnboundedReceiver<String>,
) -> Result<(), Error> {
    let mut text = String::new();
    loop {
        if text.is_empty() {
            match timeout(KEEP_ALIVE, waiting.recv()).await {
                Ok(Some(first)) => text = first,
                Ok(None) => return Ok(()),
                Err(_) => {}
            }
        }
        text.extend(std::iter::from_fn(|| waiting.try_recv().ok()));
        append.text = text.drain(..text.floor_char_boundary(APPEND_BYTES)).collect();
        client.request_patiently(append.clone()).await?;
        append.offset += append.text.len() as u64;
    }
}
