//! The notices of one queue that are being tried, and when each is tried next. It is told the time.
//!
//! First attempts and retries have separate room, calls and breakers, so that webhooks which the
//! endpoint refuses never hold up others.

#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use tidings_schema::notice::{Notice, PARKED_PER_ROW};
use tokio::time::Instant;

use crate::{
    breaker::{Breaker, pause},
    call::Fate,
};

/// Of untried notices, and again of failed ones. The rest wait in the store.
const NOTICES: usize = 1024;
pub const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// With this many failures the pause is at its longest, so no more are counted.
const MOST_FAILURES: usize = 10;

/// Names a notice while it is in the window.
type Ticket = u64;

/// A call that is under way.
#[derive(Clone, Copy)]
pub struct Attempt {
    ticket: Ticket,
    is_retry: bool,
}

pub struct Window {
    /// Each with its failures so far.
    notices: BTreeMap<Ticket, (Notice, usize)>,
    tickets: u64,
    untried: VecDeque<Ticket>,
    /// By failures so far, from one. Fewer go first, since those are the likeliest to succeed.
    retries: [BTreeSet<(Instant, Ticket)>; MOST_FAILURES],
    first_calls: Breaker,
    retry_calls: Breaker,
}

impl Window {
    pub fn new(most_calls: usize) -> Self {
        let (notices, tickets, untried, retries) = Default::default();
        let [first_calls, retry_calls] = [most_calls, most_calls.div_ceil(2)].map(Breaker::new);
        Self { notices, tickets, untried, retries, first_calls, retry_calls }
    }

    pub fn len(&self) -> usize {
        self.notices.len()
    }

    fn waiting_retries(&self) -> usize {
        self.retries.iter().map(BTreeSet::len).sum()
    }

    /// For untried notices. None until half are gone, so that it is filled in batches, and none
    /// while failed ones pile up because they cannot be parked.
    pub fn room(&self) -> usize {
        let is_full = self.untried.len() > NOTICES / 2 || self.waiting_retries() > 2 * NOTICES;
        if is_full { 0 } else { NOTICES - self.untried.len() }
    }

    pub fn has_room_for_parked(&self) -> bool {
        self.waiting_retries() <= NOTICES / 2
    }

    /// Those that have not failed, and those that have.
    pub fn notices(&self) -> [Vec<Notice>; 2] {
        [false, true].map(|has_failed| {
            let notices = self.notices.values().filter(|(_, count)| (*count > 0) == has_failed);
            notices.map(|(notice, _)| notice.clone()).collect()
        })
    }

    pub fn add(&mut self, notice: Notice) {
        let ticket = self.insert(notice, 0);
        self.untried.push_back(ticket);
    }

    /// One that failed before it was stored. It goes behind those that have failed just once.
    pub fn add_failed(&mut self, notice: Notice, now: Instant) {
        let ticket = self.insert(notice, 2);
        self.retries[1].insert((now, ticket));
    }

    fn insert(&mut self, notice: Notice, failures: usize) -> Ticket {
        self.tickets += 1;
        self.notices.insert(self.tickets, (notice, failures));
        self.tickets
    }

    /// If too many have failed, a row's worth of those that have failed most.
    pub fn surplus(&self) -> Option<Vec<Notice>> {
        let worst = self.retries.iter().flatten().rev().take(PARKED_PER_ROW);
        let notices = worst.filter_map(|(_, ticket)| Some(self.notices.get(ticket)?.0.clone()));
        (self.waiting_retries() > NOTICES).then(|| notices.collect())
    }

    /// Once it is stored.
    pub fn forget_surplus(&mut self) {
        let worst = || self.retries.iter_mut().rev().find_map(BTreeSet::pop_last);
        for (_, ticket) in std::iter::from_fn(worst).take(PARKED_PER_ROW) {
            self.notices.remove(&ticket);
        }
    }

    /// Gives up those that `is_lost` picks, and returns how many. It is shown the failed ones
    /// first, and each kind oldest first.
    pub fn give_up(&mut self, mut is_lost: impl FnMut(&Notice) -> bool) -> u64 {
        let before = self.len();
        self.notices.retain(|_, (notice, failures)| *failures == 0 || !is_lost(notice));
        self.notices.retain(|_, (notice, failures)| *failures > 0 || !is_lost(notice));
        self.untried.retain(|ticket| self.notices.contains_key(ticket));
        for retries in &mut self.retries {
            retries.retain(|(_, ticket)| self.notices.contains_key(ticket));
        }
        (before - self.len()) as u64
    }

    fn next_first_call(&self, now: Instant) -> Option<Instant> {
        self.first_calls.allows(now).filter(|_| !self.untried.is_empty())
    }

    fn next_retry(&self) -> Option<Instant> {
        let (due, _) = self.retries.iter().filter_map(BTreeSet::first).min()?;
        self.retry_calls.allows(*due)
    }

    /// When a call may begin, if one waits and nothing but time is in its way.
    pub fn next_call(&self, now: Instant) -> Option<Instant> {
        self.next_first_call(now).into_iter().chain(self.next_retry()).min()
    }

    pub fn begin_call(&mut self, now: Instant) -> Option<(Attempt, Notice)> {
        let is_retry = self.next_first_call(now).is_none_or(|due| due > now);
        let ticket = if is_retry {
            self.next_retry().filter(|due| *due <= now)?;
            let mut classes = self.retries.iter_mut();
            classes.find(|class| class.first().is_some_and(|(due, _)| *due <= now))?.pop_first()?.1
        } else if self.first_calls.is_probing() {
            // The newest, since the endpoint may be failing only on a run of older ones.
            self.untried.pop_back()?
        } else {
            self.untried.pop_front()?
        };
        let notice = self.notices.get(&ticket)?.0.clone();
        self.breaker(is_retry).begin_call();
        Some((Attempt { ticket, is_retry }, notice))
    }

    fn breaker(&mut self, is_retry: bool) -> &mut Breaker {
        if is_retry { &mut self.retry_calls } else { &mut self.first_calls }
    }

    /// `jitter` is from 0 to 1.
    pub fn end_call(&mut self, attempt: Attempt, fate: &Fate, now: Instant, jitter: f64) {
        let Attempt { ticket, is_retry } = attempt;
        self.breaker(is_retry).end_call();
        match fate {
            Fate::Skipped => {}
            Fate::Sent => {
                self.first_calls.reset();
                self.retry_calls.reset();
            }
            // The endpoint is up, and may well take the next.
            Fate::Refused(_) if !is_retry => self.first_calls.reset(),
            Fate::Refused(_) | Fate::Down(_) => self.breaker(is_retry).count_failure(now, jitter),
        }
        if let Fate::Sent | Fate::Skipped = fate {
            self.notices.remove(&ticket);
        } else if let Some((_, failures)) = self.notices.get_mut(&ticket) {
            let due = now + pause(*failures as u32, LONGEST_PAUSE, jitter);
            *failures = MOST_FAILURES.min(*failures + 1);
            self.retries[*failures - 1].insert((due, ticket));
        }
    }
}
