//! Requests other than sends: each is written once and has a deadline.

use std::{collections::VecDeque, sync::Arc, time::Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio_tungstenite::tungstenite::Utf8Bytes;

use crate::{Error, watches::Change};

const IN_FLIGHT: usize = 64;

/// The text of the `ok` frame.
pub type Outcome = Result<Utf8Bytes, Error>;

/// The caller's end of a request or send. Dropped unsettled, it reports why the client ended.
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

    pub fn settle(self, outcome: Outcome) {
        // First, so that a caller who awaited one call finds room for the next.
        drop(self.slot);
        let _ = self.reply.send(outcome);
    }
}

pub struct Asked {
    pub reference: u64,
    pub frame: String,
    pub change: Option<Change>,
    pub waiter: Waiter,
}

/// Both queues are in the order of their deadlines.
#[derive(Default)]
pub struct Calls {
    waiting: VecDeque<(Instant, Asked)>,
    in_flight: VecDeque<(Instant, Asked)>,
}

impl Calls {
    pub fn push(&mut self, asked: Asked, deadline: Instant) {
        self.waiting.push_back((deadline, asked));
    }

    /// The next frame to write. A request whose caller has gone is passed over.
    pub fn next(&mut self) -> Option<String> {
        while self.in_flight.len() < IN_FLIGHT {
            let (deadline, mut asked) = self.waiting.pop_front()?;
            if !asked.waiter.reply.is_closed() {
                let frame = std::mem::take(&mut asked.frame);
                self.in_flight.push_back((deadline, asked));
                return Some(frame);
            }
        }
        None
    }

    pub fn in_flight(&self) -> impl Iterator<Item = &Asked> {
        self.in_flight.iter().map(|(_, asked)| asked)
    }

    pub fn answered(&mut self, reference: u64) -> Option<Asked> {
        let index = self.in_flight().position(|asked| asked.reference == reference)?;
        self.in_flight.remove(index).map(|(_, asked)| asked)
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.in_flight.front().or(self.waiting.front()).map(|(deadline, _)| *deadline)
    }

    pub fn expire(&mut self, now: Instant) {
        for queue in [&mut self.in_flight, &mut self.waiting] {
            while let Some((_, asked)) = queue.pop_front_if(|(deadline, _)| *deadline <= now) {
                asked.waiter.settle(Err(Error::TimedOut));
            }
        }
    }

    pub fn interrupt(&mut self) {
        for (_, asked) in self.in_flight.drain(..) {
            asked.waiter.settle(Err(Error::Interrupted));
        }
    }
}
