//! The conversations whose sends were told to wait for long.
//!
//! The quota may concern only them, as `reach` does, so other sends pass. They are tried again in
//! turn, which keeps refusals few however many wait.

use std::{
    collections::{HashSet, VecDeque},
    time::{Duration, Instant},
};

use tidings_protocol::{ConversationId, UserId, request::MessageSend};

use super::Queued;

type Address = (Option<UserId>, Option<ConversationId>);

fn address(send: &MessageSend) -> Address {
    (send.to.clone(), send.conversation)
}

#[derive(Default)]
pub struct Holds {
    held: HashSet<Address>,
    turns: VecDeque<Address>,
    on_trial: HashSet<Address>,
    interval: Duration,
    next_trial_at: Option<Instant>,
}

impl Holds {
    pub fn add(&mut self, send: &MessageSend, wait: Duration, now: Instant) {
        self.on_trial.remove(&address(send));
        if self.held.insert(address(send)) {
            self.turns.push_back(address(send));
        }
        self.interval = wait;
        self.next_trial_at.get_or_insert(now + wait);
    }

    /// Call when a send has its outcome. If it was on trial, the next need not wait either.
    pub fn settled(&mut self, send: &MessageSend) {
        if !self.on_trial.is_empty() && self.on_trial.remove(&address(send)) {
            self.release_next();
        }
    }

    pub fn release_due(&mut self, now: Instant) {
        if self.next_trial_at.take_if(|at| *at <= now).is_some() {
            self.release_next();
            self.next_trial_at = (!self.held.is_empty()).then(|| now + self.interval);
        }
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.next_trial_at
    }

    /// Finds the first send that is not held, has its files, and cannot be in the conversation of
    /// one before it.
    pub fn first_free<'a, T: 'a>(
        &self,
        sends: impl Iterator<Item = &'a Queued<T>>,
    ) -> Option<usize> {
        let mut sends = sends.peekable();
        if !sends.peek()?.awaits_files && self.held.is_empty() {
            return Some(0);
        }
        let (mut ids, mut peers) = (HashSet::new(), HashSet::new());
        let (mut has_name, mut has_vague_id) = (false, false);
        sends.position(|Queued { send, peer, awaits_files, .. }| {
            let (is_name, peer) = (send.to.is_some(), send.to.as_ref().or(peer.as_ref()));
            // The id of a direct conversation with an unknown peer may mean any name.
            let is_vague_id = peer.is_none() && send.conversation.is_some_and(is_direct);
            let is_blocked = *awaits_files
                || self.held.contains(&address(send))
                || send.conversation.is_some_and(|id| ids.contains(&id))
                || peer.is_some_and(|peer| peers.contains(peer))
                || (is_name && has_vague_id)
                || (is_vague_id && has_name);
            ids.extend(send.conversation);
            peers.extend(peer);
            has_name |= is_name;
            has_vague_id |= is_vague_id;
            !is_blocked
        })
    }

    fn release_next(&mut self) {
        if let Some(next) = self.turns.pop_front() {
            self.held.remove(&next);
            self.on_trial.insert(next);
        }
    }
}

/// The last two bits of a direct conversation's id are 0.
fn is_direct(id: ConversationId) -> bool {
    id.0.as_u128().trailing_zeros() >= 2
}
