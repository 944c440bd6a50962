//! The handle through which an app sends.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    task::{Context, Poll, ready},
    time::UNIX_EPOCH,
};

use serde::{Serialize, de::DeserializeOwned};
use tidings_protocol::{
    ConversationId, Json, Name,
    answer::Sent,
    limits::{FRAME_BYTES, NAME_BYTES},
    request::{Call, MessageSend},
};
use tokio::sync::{Notify, Semaphore, mpsc, oneshot};

use crate::{
    Error,
    calls::{Asked, Outcome, Waiter},
    config::parse_name,
    outbox::Queued,
    watches::Change,
};

const MAX_REQUESTS: usize = 1024;
/// Room for `after_key`, with every byte escaped.
const AFTER_KEY_BYTES: usize = 6 * NAME_BYTES + 16;

pub(crate) enum Command {
    Send(Queued<Waiter>),
    Request(Asked),
    Stop,
}

/// The way in to the background task. Every command but `Stop` holds a slot, which bounds the queue.
pub(crate) struct Mailbox {
    commands: mpsc::UnboundedSender<Command>,
    references: AtomicU64,
    send_slots: Arc<Semaphore>,
    request_slots: Arc<Semaphore>,
    /// Why the task ended, once it has.
    pub end: std::sync::OnceLock<Error>,
    pub hurry: Notify,
}

impl Mailbox {
    pub fn new(max_sends: usize) -> (Arc<Self>, mpsc::UnboundedReceiver<Command>) {
        let (commands, receiver) = mpsc::unbounded_channel();
        let mailbox = Self {
            commands,
            references: AtomicU64::new(1),
            send_slots: Arc::new(Semaphore::new(max_sends.min(Semaphore::MAX_PERMITS))),
            request_slots: Arc::new(Semaphore::new(MAX_REQUESTS)),
            end: Default::default(),
            hurry: Notify::new(),
        };
        (Arc::new(mailbox), receiver)
    }

    pub fn reference(&self) -> u64 {
        self.references.fetch_add(1, Ordering::Relaxed)
    }

    pub async fn request<C: Call>(&self, call: C) -> Result<C::Answer, Error> {
        let reference = self.reference();
        let frame = call.frame(Some(reference));
        check_size(frame.len())?;
        let change = Change::asked_by(C::TYPE, &frame);
        let (waiter, answer) = Waiter::new(&self.request_slots)?;
        self.post(Command::Request(Asked { reference, frame, change, waiter }));
        self.read(answer.await.ok())
    }

    /// Ends the task and waits until it has closed the socket.
    pub async fn stop(&self) {
        self.post(Command::Stop);
        self.commands.closed().await;
    }

    fn post(&self, command: Command) {
        // Once the task is gone, the command's waiter is dropped here and `read` says why.
        let _ = self.commands.send(command);
    }

    fn read<T: DeserializeOwned>(&self, outcome: Option<Outcome>) -> Result<T, Error> {
        let text = outcome.ok_or_else(|| self.end.get().cloned().unwrap_or(Error::Closed))??;
        serde_json::from_str(&text).map_err(Error::unreadable)
    }
}

/// The server would close the connection over a larger frame, again after each reconnect.
fn check_size(bytes: usize) -> Result<(), Error> {
    if bytes > FRAME_BYTES {
        return Err(Error::Invalid(format!("the request is over {FRAME_BYTES} bytes long")));
    }
    Ok(())
}

fn unaddressed(body: &impl Serialize) -> Result<MessageSend, Error> {
    let body =
        Json::of(body).map_err(|cause| Error::Invalid(format!("the body is not JSON: {cause}")))?;
    Ok(MessageSend::new(body))
}

/// The time and then chance. Keys that rise save the server a lookup.
pub(crate) fn new_key() -> Result<Name, Error> {
    static LATEST: AtomicU64 = AtomicU64::new(0);
    LATEST
        .fetch_max(UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64, Ordering::Relaxed);
    let (micros, (_, chance)) =
        (LATEST.fetch_add(1, Ordering::Relaxed), uuid::Uuid::new_v4().as_u64_pair());
    parse_name("a key", &format!("{micros:014x}{chance:016x}"))
}

/// Stops the task when the app has let go of everything.
struct Owner(Arc<Mailbox>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.post(Command::Stop);
    }
}

/// Sends messages and makes requests. Clones are cheap and share one connection.
#[derive(Clone)]
pub struct Client(Arc<Owner>);

impl Client {
    pub(crate) fn new(mailbox: Arc<Mailbox>) -> Self {
        Self(Arc::new(Owner(mailbox)))
    }

    pub(crate) fn mailbox(&self) -> &Mailbox {
        &self.0.0
    }

    /// Queues a message to a user. Its place in the conversation is fixed by this call, not by
    /// awaiting the result.
    ///
    /// The client waits out rate limits and outages for as long as it runs, and the message is
    /// stored once however often it has to be written.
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
    /// that makes a retry safe across runs of the app. Leave `after_key` to the client.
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
        self.mailbox().hurry.notify_waiters();
    }

    fn sending(&self, send: Result<MessageSend, Error>) -> Sending {
        Sending { answer: send.and_then(|send| self.enqueue(send)), client: self.clone() }
    }

    fn enqueue(&self, mut send: MessageSend) -> Result<oneshot::Receiver<Outcome>, Error> {
        if send.after_key.is_some() {
            return Err(Error::Invalid("the client sets `after_key` itself".into()));
        }
        let fresh_key = send.key.is_none();
        if fresh_key {
            send.key = Some(new_key()?);
        }
        let mailbox = self.mailbox();
        let reference = mailbox.reference();
        check_size(send.frame(Some(reference)).len() + AFTER_KEY_BYTES)?;
        let (waiter, answer) = Waiter::new(&mailbox.send_slots)?;
        mailbox.post(Command::Send(Queued { reference, send, fresh_key, waiter }));
        Ok(answer)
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
