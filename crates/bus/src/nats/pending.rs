//! The requests that wait for an answer. async-nats's own table never drops an unanswered one.

use std::{collections::BTreeMap, ops::RangeInclusive};

use parking_lot::Mutex;
use tokio::sync::oneshot;

const MAX_WAITING: usize = 262_144;

/// `To` is where a request went.
pub(super) struct Pending<To, Answer>(Mutex<Table<To, Answer>>);

struct Table<To, Answer> {
    last_id: u64,
    waiting: BTreeMap<u64, (To, oneshot::Sender<Answer>)>,
}

/// An entry of the table. Dropping it removes the entry.
pub(super) struct Ticket<'a, To, Answer> {
    pub id: u64,
    answer: oneshot::Receiver<Answer>,
    pending: &'a Pending<To, Answer>,
}

impl<To, Answer> Pending<To, Answer> {
    pub fn new() -> Self {
        Self(Mutex::new(Table { last_id: 0, waiting: BTreeMap::new() }))
    }

    /// `enqueue` runs under the lock, so requests are queued in the order of their ids.
    pub fn open(
        &self,
        to: To,
        enqueue: impl FnOnce(u64) -> bool,
    ) -> Option<Ticket<'_, To, Answer>> {
        let (sender, answer) = oneshot::channel();
        let mut table = self.0.lock();
        let id = table.last_id + 1;
        if table.waiting.len() >= MAX_WAITING || !enqueue(id) {
            return None;
        }
        table.last_id = id;
        table.waiting.insert(id, (to, sender));
        Some(Ticket { id, answer, pending: self })
    }

    pub fn is_waiting(&self, id: u64) -> bool {
        self.0.lock().waiting.contains_key(&id)
    }

    pub fn take(&self, id: u64) -> Option<oneshot::Sender<Answer>> {
        self.0.lock().waiting.remove(&id).map(|(_, sender)| sender)
    }

    pub fn abandon(&self, ids: RangeInclusive<u64>, went: impl Fn(&To) -> bool) {
        if !ids.is_empty() {
            self.0.lock().waiting.extract_if(ids, |_, (to, _)| went(to)).for_each(drop);
        }
    }

    pub fn abandon_all(&self) {
        self.0.lock().waiting.clear();
    }
}

impl<To, Answer> Ticket<'_, To, Answer> {
    /// `None` if the request was abandoned.
    pub async fn answer(mut self) -> Option<Answer> {
        (&mut self.answer).await.ok()
    }
}

impl<To, Answer> Drop for Ticket<'_, To, Answer> {
    fn drop(&mut self) {
        self.pending.take(self.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_stays_for_a_request_that_was_given_up_refused_or_abandoned() {
        let pending = Pending::<char, ()>::new();
        let waiting = || pending.0.lock().waiting.keys().copied().collect::<Vec<_>>();
        let tickets = ['a', 'b', 'a', 'a'].map(|to| pending.open(to, |_| true));
        assert!(pending.open('a', |_| false).is_none());
        pending.abandon(1..=3, |to| *to == 'a');
        assert_eq!(waiting(), [2, 4]);
        drop(tickets);
        assert!(waiting().is_empty());
    }
}
