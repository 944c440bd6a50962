//! The handle through which an app sends.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use serde::Serialize;
use tidings_protocol::{
    ConversationId, Json,
    answer::Sent,
    limits::{ATTACHMENTS, NAME_BYTES},
    request::{Call, MessageSend},
};
use tokio::sync::oneshot;

use crate::{
    Error,
    calls::{Outcome, Waiter},
    mailbox::{Command, Mailbox, check_size},
    names::{new_key, parse_name},
    outbox::Queued,
    shown::Known,
};

/// Room for `after_key`, with every byte escaped.
const AFTER_KEY_BYTES: usize = 6 * NAME_BYTES + 16;
/// Room for `attachments`, which are quoted UUIDs.
const ATTACHMENTS_BYTES: usize = 39 * ATTACHMENTS + 20;

fn unaddressed(body: &impl Serialize) -> Result<MessageSend, Error> {
    let body =
        Json::of(body).map_err(|cause| Error::Invalid(format!("the body is not JSON: {cause}")))?;
    Ok(MessageSend::new(body))
}

/// Stops the task when the app has dropped every handle.
struct StopOnDrop(Arc<Mailbox>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.post(Command::Stop);
    }
}

/// Sends messages and makes requests. Clones are cheap and share one connection.
#[derive(Clone)]
pub struct Client(Arc<StopOnDrop>);

impl Client {
    pub(crate) fn new(mailbox: Arc<Mailbox>) -> Self {
        Self(Arc::new(StopOnDrop(mailbox)))
    }

    pub(crate) fn mailbox(&self) -> &Arc<Mailbox> {
        &self.0.0
    }

    /// Queues a message to a user. Its place in the conversation is fixed by this call, not by
    /// awaiting the result.
    ///
    /// The client waits out rate limits and outages for as long as it runs, and the message is
    /// stored once however often it has to be written.
    ///
    /// It marks as read only what the app has been given by now, in updates or in answers.
    pub fn send(&self, to: &str, body: &impl Serialize) -> Sending {
        let addressed = parse_name("the recipient", to)
            .and_then(|to| Ok(MessageSend { to: Some(to), ..unaddressed(body)? }));
        self.sending(addressed)
    }

    /// [`send`](Self::send) to a group, a channel or any other conversation.
    pub fn send_in(&self, conversation: ConversationId, body: &impl Serialize) -> Sending {
        let conversation = Some(conversation);
        self.sending(unaddressed(body).map(|send| MessageSend { conversation, ..send }))
    }

    /// [`send`](Self::send) with every field, such as a reply, or a `key` of your own
    /// that makes a retry safe across runs of the app. Leave `after_key` to the client. Set
    /// `read_seq` if the user has read less than the app has been given.
    pub fn send_with(&self, send: MessageSend) -> Sending {
        self.sending(Ok(send))
    }

    /// Makes any other request, once. It waits for a connection, but is not repeated.
    ///
    /// Watches and presence set this way are restored after every reconnect.
    pub async fn request<C: Call>(&self, call: C) -> Result<C::Answer, Error> {
        self.mailbox().request(call).await
    }

    /// Cuts short the wait before the next connection attempt, say when the network is back.
    pub fn reconnect_now(&self) {
        self.mailbox().reconnect.notify_waiters();
    }

    pub(crate) fn sending(&self, send: Result<MessageSend, Error>) -> Sending {
        self.sending_for(send.and_then(|send| Ok(self.enqueue(send, false)?.1)))
    }

    pub(crate) fn sending_for(&self, answer: Result<oneshot::Receiver<Outcome>, Error>) -> Sending {
        Sending { answer, client: self.clone() }
    }

    /// Returns the send's reference, and where its outcome arrives.
    pub(crate) fn enqueue(
        &self,
        mut send: MessageSend,
        awaits_files: bool,
    ) -> Result<(u64, oneshot::Receiver<Outcome>), Error> {
        if send.after_key.is_some() {
            return Err(Error::Invalid("the client sets `after_key` itself".into()));
        }
        let fresh_key = send.key.is_none();
        if fresh_key {
            send.key = Some(new_key()?);
        }
        let mailbox = self.mailbox();
        // Fixed now, because what arrives while the send waits was not read by its writer.
        let Known { seq, peer } = mailbox.shown().of(send.to.as_ref(), send.conversation);
        send.read_seq.get_or_insert(seq);
        let reference = mailbox.reference();
        let room = AFTER_KEY_BYTES + if awaits_files { ATTACHMENTS_BYTES } else { 0 };
        check_size(send.frame(Some(reference)).len() + room)?;
        let (waiter, answer) = Waiter::new(&mailbox.send_slots)?;
        mailbox.post(Command::Send(Queued {
            reference,
            send,
            peer,
            fresh_key,
            awaits_files,
            waiter,
        }));
        Ok((reference, answer))
    }
}

/// The outcome of a send. Dropping it does not take the message back.
#[must_use = "only awaiting a send tells whether it was accepted"]
pub struct Sending {
    answer: Result<oneshot::Receiver<Outcome>, Error>,
    client: Client,
}

impl Future for Sending {
    type Output = Result<Sent, Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let answer = self.answer.as_mut().map_err(|error| error.clone())?;
        let outcome = ready!(Pin::new(answer).poll(context));
        Poll::Ready(self.client.mailbox().read(outcome.ok()))
    }
}
