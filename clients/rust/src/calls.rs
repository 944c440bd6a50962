//! Requests other than sends: each is written once and has a deadline.

use std::{collections::VecDeque, sync::Arc, time::Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio_tungstenite::tungstenite::Utf8Bytes;

use crate::{Error, watches::ConnectionChange};

const IN_FLIGHT: usize = 64;

/// The text of the `ok` frame.
pub type Outcome = Result<Utf8Bytes, Error>;

/// Delivers the outcome of a request or send. If it is dropped instead, the caller gets the reason
/// that the client ended.
pub struct Waiter {
    reply: oneshot::Sender<Outcome>,
    slot: OwnedSemaphorePermit,
}

impl Waiter {
    pub fn new(slots: &Arc<Semaphore>) -> Result<(Self, oneshot::Receiver<Outcome>), Error> {
        let slot = slots.clone().try_acquire_owned().map_err(|_| Error::QueueFull)?;
        let (reply, answer) = oneshot::channel();
        Ok((Self { reply, slot }, answer))
    }

    pub fn complete(self, outcome: Outcome) {
        // Free the slot first, so that a caller who awaited one call finds room for the next.
        drop(self.slot);
        let _ = self.reply.send(outcome);
    }
}

pub struct PendingRequest {
    pub reference: u64,
    pub frame: String,
    pub change: Option<ConnectionChange>,
    pub waiter: Waiter,
}

/// Both queues are in the order of their deadlines.
#[derive(Default)]
pub struct Calls {
    waiting: VecDeque<(Instant, PendingRequest)>,
    in_flight: VecDeque<(Instant, PendingRequest)>,
}

impl Calls {
    pub fn push(&mut self, request: PendingRequest, deadline: Instant) {
        self.waiting.push_back((deadline, request));
    }

    /// Returns the next frame to write, skipping requests whose caller has gone.
    pub fn next(&mut self) -> Option<String> {
        while self.in_flight.len() < IN_FLIGHT {
            let (deadline, mut request) = self.waiting.pop_front()?;
            if !request.waiter.reply.is_closed() {
                let frame = std::mem::take(&mut request.frame);
                self.in_flight.push_back((deadline, request));
                return Some(frame);
            }
        }
        None
    }

    pub fn in_flight(&self) -> impl Iterator<Item = &PendingRequest> {
        self.in_flight.iter().map(|(_, request)| request)
    }

    pub fn answered(&mut self, reference: u64) -> Option<PendingRequest> {
        let index = self.in_flight().position(|request| request.reference == reference)?;
        self.in_flight.remove(index).map(|(_, request)| request)
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.in_flight.front().or(self.waiting.front()).map(|(deadline, _)| *deadline)
    }

    pub fn expire(&mut self, now: Instant) {
        for queue in [&mut self.in_flight, &mut self.waiting] {
            while let Some((_, request)) = queue.pop_front_if(|(deadline, _)| *deadline <= now) {
                request.waiter.complete(Err(Error::TimedOut));
            }
        }
    }

    pub fn interrupt(&mut self) {
        for (_, request) in self.in_flight.drain(..) {
            request.waiter.complete(Err(Error::Interrupted));
        }
    }
}
