//! The sends that have no final answer yet, and which of them may be written now. No I/O.
//!
//! Sends leave in the order queued. Each names the previous send in flight to its conversation as
//! `after_key`, so none can overtake a refused one. After a refusal the outbox waits for the
//! outstanding answers and starts again from the oldest, with a window of one that grows with each
//! `ok`. A conversation that was `unavailable` lets the others go first, since it may stay so for
//! long. So does one that must wait long for a quota, or for the files of a send.

mod holds;
#[cfg(test)]
mod tests;

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use tidings_protocol::{
    self as protocol, AttachmentId, ConversationId, ErrorCode, UserId, request::MessageSend,
};

use self::holds::Holds;
use crate::{backoff::Backoff, error::is_retryable};

const INITIAL_WINDOW: usize = 16;
const MAX_WINDOW: usize = 64;
/// A longer wait for a quota holds back only the conversation that met it.
const MAX_PAUSE: Duration = Duration::from_secs(1);

pub struct Queued<T> {
    pub reference: u64,
    /// The request, which always has a `key`.
    pub send: MessageSend,
    /// The other user of the conversation, if it is direct and they are known.
    pub peer: Option<UserId>,
    /// Whether the client generated the key. Such a key cannot be committed before the sends ahead
    /// of it.
    pub fresh_key: bool,
    /// Until its files are uploaded, it holds back the later sends of its conversation.
    pub awaits_files: bool,
    pub waiter: T,
}

pub struct Outbox<T> {
    queue: VecDeque<Queued<T>>,
    /// How many at the front of the queue were written in this round.
    written: usize,
    /// How many of those were refused and must go again.
    to_resend: usize,
    window: usize,
    paused_until: Option<Instant>,
    backoff: Backoff,
    /// The `to` and `conversation` that caused the pause by being `unavailable`.
    stalled: Option<(Option<UserId>, Option<ConversationId>)>,
    holds: Holds,
}

impl<T> Outbox<T> {
    pub fn new() -> Self {
        Self {
            queue: VecDeque::new(),
            written: 0,
            to_resend: 0,
            window: INITIAL_WINDOW,
            paused_until: None,
            backoff: Backoff::REQUEST,
            stalled: None,
            holds: Holds::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.queue.len()
    }

    pub fn push(&mut self, queued: Queued<T>) {
        self.queue.push_back(queued);
    }

    /// Lets a send go that has waited for these files.
    pub fn attach(&mut self, reference: u64, files: Vec<AttachmentId>) {
        if let Some(queued) = self.queue.iter_mut().find(|one| one.reference == reference) {
            queued.send.attachments.get_or_insert_default().extend(files);
            queued.awaits_files = false;
        }
    }

    /// Removes a send whose files have failed. It was never written.
    pub fn withdraw(&mut self, reference: u64) -> Option<T> {
        let index = self.queue.iter().position(|one| one.reference == reference)?;
        self.queue.remove(index).map(|queued| queued.waiter)
    }

    /// The next send to write, with its reference.
    pub fn next(&mut self, now: Instant) -> Option<(u64, &MessageSend)> {
        self.holds.release_due(now);
        if self.to_resend == self.written {
            self.rewind();
        }
        if self.to_resend > 0 || self.written >= self.window.max(1) || self.is_paused(now) {
            return None;
        }
        self.put_stalled_last();
        let passed = self.holds.first_free(self.queue.range(self.written..))?;
        if passed > 0 {
            let free = self.queue.remove(self.written + passed)?;
            self.queue.insert(self.written, free);
        }
        let next = &self.queue.get(self.written)?.send;
        let mut after_key = None;
        for Queued { send, fresh_key, .. } in self.queue.range(..self.written) {
            // A `to` and a `conversation` may be the same conversation, and only the server knows.
            if send.to.is_some() != next.to.is_some() {
                return None;
            }
            if (&send.to, send.conversation) == (&next.to, next.conversation) {
                // The app's own key may have been committed in an earlier run, so it does not prove
                // that the sends before it were.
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

    /// Moves the stalled conversation's sends behind the others. It stops at the next switch
    /// between `to` and `conversation`, since those may name the same conversation.
    fn put_stalled_last(&mut self) {
        let Some((to, conversation)) = self.stalled.take_if(|_| self.written == 0) else { return };
        let alike =
            self.queue.iter().take_while(|one| one.send.to.is_some() == to.is_some()).count();
        // The sort is stable, so each conversation keeps its order.
        self.queue.make_contiguous()[..alike]
            .sort_by_key(|one| (&one.send.to, one.send.conversation) == (&to, conversation));
    }

    /// When the current pause ends, or a held conversation has its turn.
    pub fn wake_at(&self, now: Instant) -> Option<Instant> {
        [self.paused_until, self.holds.wake_at()].into_iter().flatten().filter(|at| *at > now).min()
    }

    fn is_paused(&self, now: Instant) -> bool {
        self.paused_until.is_some_and(|until| until > now)
    }

    pub fn accepted(&mut self, reference: u64) -> Option<T> {
        let index = self.position(reference)?;
        if self.to_resend == 0 {
            self.window = (self.window + 1).min(MAX_WINDOW);
            self.backoff.reset();
        }
        self.complete(index)
    }

    /// Records a refusal, and returns the waiter if it is final.
    pub fn refused(
        &mut self,
        reference: u64,
        refusal: &protocol::Error,
        now: Instant,
        jitter: f64,
    ) -> Option<T> {
        let index = self.position(reference)?;
        // Start from zero, so that the first `ok` leaves the window at one. At the rate limit, a
        // second send in flight could only be refused, or spend quota on a `conflict`.
        self.window = 0;
        // A `conflict` may be about `after_key`. Sent again without one, its answer is final.
        let send = &self.queue.get(index)?.send;
        let chained = send.after_key.is_some();
        let asked = Duration::from_millis(refusal.retry_after_ms.unwrap_or(0));
        if refusal.code == ErrorCode::RateLimited && asked > MAX_PAUSE {
            self.holds.add(send, self.backoff.after_refusal(refusal, jitter), now);
        } else if is_retryable(refusal) {
            if !self.is_paused(now) {
                self.paused_until = Some(now + self.backoff.after_refusal(refusal, jitter));
                self.stalled = (refusal.code == ErrorCode::Unavailable)
                    .then(|| (send.to.clone(), send.conversation));
            }
        } else if !(chained && refusal.code == ErrorCode::Conflict) {
            return self.complete(index);
        }
        self.to_resend = (self.to_resend + 1).min(self.written);
        None
    }

    /// Call when no more answers will come. Every unanswered send will be written again.
    pub fn rewind(&mut self) {
        (self.written, self.to_resend) = (0, 0);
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

    fn complete(&mut self, index: usize) -> Option<T> {
        self.written -= 1;
        self.to_resend = self.to_resend.min(self.written);
        let queued = self.queue.remove(index)?;
        self.holds.settled(&queued.send);
        Some(queued.waiter)
    }
}
