//! The notices of one queue that are being tried, and when each is tried next. It is told the time.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use tidings_schema::notice::Notice;
use tokio::time::Instant;

/// The rest wait in the store, so an endpoint that is down costs no reading.
const NOTICES: usize = 1024;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// After this many failures in a row the endpoint counts as down, and gets one call at a time.
const FAILURES_OF_AN_OUTAGE: u32 = 8;
const LONGEST_PAUSE_BETWEEN_PROBES: Duration = Duration::from_secs(30);

/// Names a notice while it is in the window.
pub type Ticket = u64;

pub struct Window {
    /// Each with its failures so far.
    notices: BTreeMap<Ticket, (Notice, u32)>,
    tickets: u64,
    untried: VecDeque<Ticket>,
    retries: BTreeSet<(Instant, Ticket)>,
    calls: usize,
    most_calls: usize,
    failures_in_a_row: u32,
    /// Set during an outage.
    next_probe: Option<Instant>,
    probes: u32,
}

fn pause(failures: u32, longest: Duration, jitter: f64) -> Duration {
    FIRST_PAUSE
        .saturating_mul(2u32.saturating_pow(failures))
        .min(longest)
        .mul_f64(1.0 - jitter / 4.0)
}

impl Window {
    pub fn new(most_calls: usize) -> Self {
        let (notices, tickets, untried, retries, calls, failures_in_a_row, next_probe, probes) =
            Default::default();
        Self {
            notices,
            tickets,
            untried,
            retries,
            calls,
            most_calls,
            failures_in_a_row,
            next_probe,
            probes,
        }
    }

    pub fn len(&self) -> usize {
        self.notices.len()
    }

    /// Half empty, so that it is filled in batches.
    pub fn room(&self) -> usize {
        if self.untried.len() > NOTICES / 2 { 0 } else { NOTICES.saturating_sub(self.len()) }
    }

    pub fn notices(&self) -> impl Iterator<Item = &Notice> {
        self.notices.values().map(|(notice, _)| notice)
    }

    pub fn add(&mut self, notice: Notice) {
        self.tickets += 1;
        self.notices.insert(self.tickets, (notice, 0));
        self.untried.push_back(self.tickets);
    }

    /// Gives up those that `is_lost` picks, oldest first, and returns how many.
    pub fn give_up(&mut self, mut is_lost: impl FnMut(&Notice) -> bool) -> u64 {
        let before = self.len();
        self.notices.retain(|_, (notice, _)| !is_lost(notice));
        self.untried.retain(|ticket| self.notices.contains_key(ticket));
        self.retries.retain(|(_, ticket)| self.notices.contains_key(ticket));
        (before - self.len()) as u64
    }

    /// When a call may begin, if one waits and nothing but time is in its way.
    pub fn next_call(&self, now: Instant) -> Option<Instant> {
        let most_calls = if self.next_probe.is_some() { 1 } else { self.most_calls };
        let due = if self.untried.is_empty() { self.retries.first()?.0 } else { now };
        (self.calls < most_calls).then(|| due.max(self.next_probe.unwrap_or(due)))
    }

    pub fn begin_call(&mut self, now: Instant) -> Option<(Ticket, Notice)> {
        self.next_call(now).filter(|due| *due <= now)?;
        // A probe takes an untried one, since the endpoint may be refusing only the others.
        let is_retry = self.untried.is_empty()
            || (self.next_probe.is_none()
                && self.retries.first().is_some_and(|(due, _)| *due <= now));
        let ticket =
            if is_retry { self.retries.pop_first()?.1 } else { self.untried.pop_front()? };
        let (notice, _) = self.notices.get(&ticket)?;
        self.calls += 1;
        Some((ticket, notice.clone()))
    }

    /// It turned out that there was nothing to send, which says nothing of the endpoint.
    pub fn skipped(&mut self, ticket: Ticket) {
        self.calls -= 1;
        self.notices.remove(&ticket);
    }

    pub fn sent(&mut self, ticket: Ticket) {
        self.skipped(ticket);
        (self.failures_in_a_row, self.next_probe, self.probes) = (0, None, 0);
    }

    /// `jitter` is from 0 to 1.
    pub fn failed(&mut self, ticket: Ticket, now: Instant, jitter: f64) {
        self.calls -= 1;
        if let Some((_, failures)) = self.notices.get_mut(&ticket) {
            self.retries.insert((now + pause(*failures, LONGEST_PAUSE, jitter), ticket));
            *failures += 1;
        }
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        // Calls that were already under way when the outage showed do not lengthen the pause.
        if self.failures_in_a_row >= FAILURES_OF_AN_OUTAGE
            && self.next_probe.is_none_or(|probe| probe <= now)
        {
            self.next_probe = Some(now + pause(self.probes, LONGEST_PAUSE_BETWEEN_PROBES, jitter));
            self.probes = self.probes.saturating_add(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use tidings_protocol::EventId;
    use tidings_schema::{Event, notice::Subject};

    use super::*;

    fn window(ids: std::ops::Range<u64>) -> Window {
        let mut window = Window::new(16);
        ids.for_each(|id| window.add(notice(id)));
        window
    }

    fn notice(id: u64) -> Notice {
        Notice { id: EventId(id), subject: Subject::Event(Event::Settings(Default::default())) }
    }

    /// The second and the id of each call. Calls take no time.
    fn run(
        window: &mut Window,
        start: Instant,
        seconds: std::ops::Range<u64>,
        takes: fn(u64) -> bool,
    ) -> Vec<(u64, u64)> {
        let mut calls = Vec::new();
        for second in seconds {
            let now = start + Duration::from_secs(second);
            while let Some((ticket, Notice { id, .. })) = window.begin_call(now) {
                calls.push((second, id.0));
                if takes(id.0) { window.sent(ticket) } else { window.failed(ticket, now, 0.0) }
            }
        }
        calls
    }

    #[test]
    fn a_notice_is_tried_ever_more_seldom_up_to_every_five_minutes() {
        let calls = run(&mut window(0..1), Instant::now(), 0..1200, |_| false);
        let seconds: Vec<_> = calls.into_iter().map(|(second, _)| second).collect();
        assert_eq!(seconds, [0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 811, 1111]);
    }

    #[test]
    fn an_endpoint_that_is_down_gets_two_calls_a_minute_and_everything_once_it_is_back() {
        let (mut window, start) = (window(0..1000), Instant::now());
        assert_eq!(run(&mut window, start, 0..60, |_| false).len(), 8 + 5);
        assert_eq!(run(&mut window, start, 60..660, |_| false).len(), 20);
        assert_eq!(run(&mut window, start, 660..690, |_| true).len(), 1000);
        assert_eq!(window.len(), 0);
    }

    #[test]
    fn notices_that_are_always_refused_do_not_hold_up_a_later_one() {
        let (mut window, start) = (window(0..20), Instant::now());
        run(&mut window, start, 0..3000, |_| false);
        window.add(notice(99));
        assert_eq!(run(&mut window, start, 3000..3030, |id| id == 99)[0].1, 99);
        assert_eq!((window.give_up(|notice| notice.id.0 < 15), window.len()), (15, 5));
    }
}
