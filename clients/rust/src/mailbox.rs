//! The channel from the app's handles to the background task.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use serde::de::DeserializeOwned;
use tidings_protocol::{AttachmentId, limits::FRAME_BYTES, request::Call};
use tokio::{
    runtime::Handle,
    sync::{Notify, Semaphore, mpsc},
};

use crate::{
    Config, Error,
    calls::{Outcome, PendingRequest, Waiter},
    files::Http,
    outbox::Queued,
    shown::{Contents, Shown},
    watches::ConnectionChange,
};

const MAX_REQUESTS: usize = 1024;

pub(crate) enum Command {
    Send(Queued<Waiter>),
    /// The files of the send with this reference are ready, or have failed.
    Attach(u64, Result<Vec<AttachmentId>, Error>),
    /// An upload has to wait this long for a quota.
    Throttled(Duration),
    Request(PendingRequest),
    Stop,
}

/// The queue of commands for the background task. Every command but `Stop` belongs to a call that
/// holds a slot, which bounds it.
pub(crate) struct Mailbox {
    commands: mpsc::UnboundedSender<Command>,
    references: AtomicU64,
    pub send_slots: Arc<Semaphore>,
    request_slots: Arc<Semaphore>,
    /// Why the task ended, once it has.
    pub end: std::sync::OnceLock<Error>,
    pub reconnect: Notify,
    pub http: Http,
    /// A send may be queued from any thread, and its uploads run here.
    pub runtime: Handle,
    shown: Mutex<Shown>,
}

impl Mailbox {
    pub fn new(config: &Config) -> (Arc<Self>, mpsc::UnboundedReceiver<Command>) {
        let (commands, receiver) = mpsc::unbounded_channel();
        let mailbox = Self {
            commands,
            references: AtomicU64::new(1),
            send_slots: Arc::new(Semaphore::new(config.max_sends.min(Semaphore::MAX_PERMITS))),
            request_slots: Arc::new(Semaphore::new(MAX_REQUESTS)),
            end: Default::default(),
            reconnect: Notify::new(),
            http: Http::new(config),
            runtime: Handle::current(),
            shown: Mutex::default(),
        };
        (Arc::new(mailbox), receiver)
    }

    pub fn reference(&self) -> u64 {
        self.references.fetch_add(1, Ordering::Relaxed)
    }

    pub fn shown(&self) -> MutexGuard<'_, Shown> {
        self.shown.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn request<C: Call>(&self, call: C) -> Result<C::Answer, Error> {
        let reference = self.reference();
        let frame = call.frame(Some(reference));
        check_size(frame.len())?;
        let change = ConnectionChange::of_request(C::TYPE, &frame);
        let (waiter, answer) = Waiter::new(&self.request_slots)?;
        self.post(Command::Request(PendingRequest { reference, frame, change, waiter }));
        let outcome = answer.await.ok();
        if let Some(Ok(text)) = &outcome
            && let Some(contents) = Contents::of_answer(C::TYPE, text)
        {
            self.shown().note_answer(&contents);
        }
        self.read(outcome)
    }

    /// Ends the task and waits until it has closed the socket.
    pub async fn stop(&self) {
        self.post(Command::Stop);
        self.commands.closed().await;
    }

    /// Runs work that does not need the task, but must not outlive it.
    pub async fn unless_ended<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        tokio::select! {
            outcome = work => outcome,
            () = self.commands.closed() => Err(self.end_cause()),
        }
    }

    fn end_cause(&self) -> Error {
        self.end.get().cloned().unwrap_or(Error::Closed)
    }

    pub fn post(&self, command: Command) {
        // Once the task is gone, the command's waiter is dropped here and `read` says why.
        let _ = self.commands.send(command);
    }

    pub fn read<T: DeserializeOwned>(&self, outcome: Option<Outcome>) -> Result<T, Error> {
        let text = outcome.ok_or_else(|| self.end_cause())??;
        serde_json::from_str(&text).map_err(Error::unreadable)
    }
}

/// Refuses a frame that is too large. The server would close the connection, again after each
/// reconnect.
pub fn check_size(bytes: usize) -> Result<(), Error> {
    if bytes > FRAME_BYTES {
        return Err(Error::Invalid(format!("the request is over {FRAME_BYTES} bytes long")));
    }
    Ok(())
}
