//! The sends that are not settled yet, and which of them may be written now. No I/O.
//!
//! Sends leave in the order queued. Each names the one in flight before it to the same conversation
//! as `after_key`, so none can overtake a refused one. After a refusal the outbox waits for the
//! answers still due and starts again from the oldest, with a window of one that grows with each `ok`.
//! A conversation that was `unavailable` lets the others go first, since it may stay so for long.

#[cfg(test)]
mod tests;

use std::{collections::VecDeque, time::Instant};

use tidings_protocol::{self as protocol, ConversationId, ErrorCode, UserId, request::MessageSend};

use crate::{backoff::Backoff, error::is_passing};

const FIRST_WINDOW: usize = 16;
const WIDEST_WINDOW: usize = 64;

pub struct Queued<T> {
    pub reference: u64,
    /// Has a `key`.
    pub send: MessageSend,
    /// The client made the key up, so it cannot be committed before the sends ahead of it are.
    pub fresh_key: bool,
    pub waiter: T,
}

pub struct Outbox<T> {
    queue: VecDeque<Queued<T>>,
    /// How many at the front of the queue were written in this round.
    written: usize,
    /// How many of those were refused and must go again.
    bounced: usize,
    window: usize,
    paused_until: Option<Instant>,
    backoff: Backoff,
    /// The `to` and `conversation` that caused the pause by being `unavailable`.
    stalled: Option<(Option<UserId>, Option<ConversationId>)>,
}

impl<T> Outbox<T> {
    pub fn new() -> Self {
        Self {
            queue: VecDeque::new(),
            written: 0,
            bounced: 0,
            window: FIRST_WINDOW,
            paused_until: None,
            backoff: Backoff::REQUEST,
            stalled: None,
        }
    }

    pub fn len(&self) -> usize {
        self.queue.len()
    }

    pub fn push(&mut self, queued: Queued<T>) {
        self.queue.push_back(queued);
    }

    /// The next send to write, with its reference.
    pub fn next(&mut self, now: Instant) -> Option<(u64, &MessageSend)> {
        if self.bounced == self.written {
            self.rewind();
        }
        if self.bounced > 0 || self.written >= self.window.max(1) || self.wake_at(now).is_some() {
            return None;
        }
        self.put_stalled_last();
        let next = &self.queue.get(self.written)?.send;
        let mut after_key = None;
        for Queued { send, fresh_key, .. } in self.queue.range(..self.written) {
            // A `to` and a `conversation` may be the same conversation, and only the server knows.
            if send.to.is_some() != next.to.is_some() {
                return None;
            }
            if (&send.to, send.conversation) == (&next.to, next.conversation) {
                // The app's own key may date from an earlier run, and then vouches for nothing.
                if after_key.is_some() && !fresh_key {
                    return None;
                }
                after_key = send.key.clone();
            }
        }
        let queued = self.queue.get_mut(self.written)?;
        queued.send.after_key = after_key;
        self.written += 1;
        Some((queued.reference, &queued.send))
    }

    /// Only as far as the next switch between `to` and `conversation`, which may name the same one.
    fn put_stalled_last(&mut self) {
        let Some((to, conversation)) = self.stalled.take_if(|_| self.written == 0) else { return };
        let alike =
            self.queue.iter().take_while(|one| one.send.to.is_some() == to.is_some()).count();
        // The sort is stable, so each conversation keeps its order.
        self.queue.make_contiguous()[..alike]
            .sort_by_key(|one| (&one.send.to, one.send.conversation) == (&to, conversation));
    }

    /// The end of the pause, during one.
    pub fn wake_at(&self, now: Instant) -> Option<Instant> {
        self.paused_until.filter(|until| *until > now)
    }

    pub fn accepted(&mut self, reference: u64) -> Option<T> {
        let index = self.position(reference)?;
        if self.bounced == 0 {
            self.window = (self.window + 1).min(WIDEST_WINDOW);
            self.backoff.reset();
        }
        self.settle(index)
    }

    /// Gives the waiter if the refusal is for good.
    pub fn refused(
        &mut self,
        reference: u64,
        refusal: &protocol::Error,
        now: Instant,
        roll: f64,
    ) -> Option<T> {
        let index = self.position(reference)?;
        // From zero, the first `ok` does not widen the window: at the rate limit, a second send in
        // flight could only be refused, or spend quota on a `conflict`.
        self.window = 0;
        // A `conflict` may be about `after_key`. Sent again without one, its answer is final.
        let send = &self.queue.get(index)?.send;
        let chained = send.after_key.is_some();
        if is_passing(refusal) {
            if self.wake_at(now).is_none() {
                self.paused_until = Some(now + self.backoff.after_refusal(refusal, roll));
                self.stalled = (refusal.code == ErrorCode::Unavailable)
                    .then(|| (send.to.clone(), send.conversation));
            }
        } else if !(chained && refusal.code == ErrorCode::Conflict) {
            return self.settle(index);
        }
        self.bounced = (self.bounced + 1).min(self.written);
        None
    }

    /// No more answers will come: whatever is unsettled is written again.
    pub fn rewind(&mut self) {
        (self.written, self.bounced) = (0, 0);
    }

    pub fn is_in_flight(&self, reference: u64) -> bool {
        self.position(reference).is_some()
    }

    pub fn into_waiters(self) -> impl Iterator<Item = T> {
        self.queue.into_iter().map(|queued| queued.waiter)
    }

    fn position(&self, reference: u64) -> Option<usize> {
        self.queue.range(..self.written).position(|queued| queued.reference == reference)
    }

    fn settle(&mut self, index: usize) -> Option<T> {
        self.written -= 1;
        self.bounced = self.bounced.min(self.written);
        self.queue.remove(index).map(|queued| queued.waiter)
    }
}
