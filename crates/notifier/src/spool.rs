//! A queue of jobs whose middle is in the store, so that its length costs no memory. It does no I/O.

use std::collections::{BTreeMap, VecDeque};

use tidings_schema::{
    IdParts,
    notification_queue::{JOBS_PER_PAGE, Job, Queue},
};

const PAGE: u64 = JOBS_PER_PAGE as u64;

/// A queue's id, and the number of one of its pages.
pub type PageId = (u64, u64);

pub struct Spool {
    pub queue: Queue,
    /// The next jobs of the pages. `None` stands for one whose page is lost.
    head: VecDeque<Option<Job>>,
    /// The pages that the store does not have yet.
    unwritten: BTreeMap<u64, Vec<Job>>,
}

impl Spool {
    pub fn new(queue: Queue) -> Self {
        Self { queue, head: VecDeque::new(), unwritten: BTreeMap::new() }
    }

    /// The jobs that only memory has.
    pub fn unstored(&self) -> usize {
        self.queue.tail.len() + self.unwritten.len() * JOBS_PER_PAGE
    }

    /// `None` also while the next page is being read.
    pub fn front(&self) -> Option<&Job> {
        if self.queue.in_pages() == 0 {
            self.queue.tail.front()
        } else {
            self.head.front()?.as_ref()
        }
    }

    pub fn pop_front(&mut self) -> Option<Job> {
        if self.queue.in_pages() == 0 {
            return self.queue.tail.pop_front();
        }
        let job = self.head.pop_front()?;
        self.queue.taken += 1;
        job
    }

    /// How long the job has yet to wait. A clock that steps back does not lengthen that.
    pub fn ms_until_due(&self, job: &Job, now_ms: u64) -> u64 {
        Some(job.due_ms.saturating_sub(now_ms)).filter(|ms| *ms <= self.queue.delay_ms).unwrap_or(0)
    }

    /// Drops the jobs at the front that are lost, or from before `cutoff_ms`. Returns how many.
    pub fn drop_old(&mut self, cutoff_ms: u64) -> u64 {
        let before = self.queue.jobs();
        while self.head.front() == Some(&None)
            || self.front().is_some_and(|job| job.burst.last_id.unix_ms() < cutoff_ms)
        {
            self.pop_front();
        }
        before - self.queue.jobs()
    }

    /// The page to read now, so that it is there before the head runs out.
    pub fn wanted_page(&self) -> Option<PageId> {
        let loaded = self.head.len() as u64;
        let is_wanted = loaded < PAGE && loaded < self.queue.in_pages();
        is_wanted.then_some((self.queue.id, (self.queue.taken + loaded) / PAGE))
    }

    /// Takes what the store has for the [wanted page](Self::wanted_page).
    pub fn load(&mut self, page: PageId, jobs: Vec<Job>) {
        if self.wanted_page() == Some(page) {
            let first = (self.queue.taken + self.head.len() as u64) % PAGE;
            let whole = jobs.into_iter().map(Some).chain(std::iter::repeat(None));
            self.head.extend(whole.take(JOBS_PER_PAGE).skip(first as usize));
        }
    }

    pub fn unwritten(&self, (_, number): PageId) -> Option<Vec<Job>> {
        self.unwritten.get(&number).cloned()
    }

    /// Cuts the tail into pages, and returns all that must be written before the queue is stored.
    pub fn cut_pages(&mut self) -> impl Iterator<Item = (PageId, &Vec<Job>)> {
        while self.queue.tail.len() >= JOBS_PER_PAGE {
            let jobs = self.queue.tail.drain(..JOBS_PER_PAGE).collect();
            self.unwritten.insert(self.queue.pages, jobs);
            self.queue.pages += 1;
        }
        self.unwritten.retain(|number, _| *number >= self.queue.taken / PAGE);
        self.unwritten.iter().map(|(number, jobs)| ((self.queue.id, *number), jobs))
    }

    /// Call it once the pages from [`cut_pages`](Self::cut_pages) are stored.
    pub fn forget_unwritten(&mut self) {
        self.unwritten.clear();
    }
}

#[cfg(test)]
pub mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};
    use tidings_protocol::Kind;
    use tidings_schema::{
        ids::{first_id_at, named},
        notification_queue::{Burst, Priority},
    };

    use super::*;

    pub const NOW: u64 = 1_798_200_000_000;

    pub fn job(seq: u64) -> Job {
        let burst = Burst::of_one(named(Kind::Group, &[]), seq, first_id_at(NOW + seq));
        Job { burst, user: "bob".parse().unwrap(), device: None, due_ms: 0, failures: 0 }
    }

    fn spool() -> Spool {
        let (priority, tail) = (Priority::Bulk, VecDeque::new());
        Spool::new(Queue { id: 7, priority, delay_ms: 0, taken: 0, pages: 0, tail })
    }

    #[test]
    fn jobs_leave_in_order_through_saves_and_crashes() {
        for seed in 0..30 {
            let mut random = StdRng::seed_from_u64(seed);
            let (mut spool, mut pages) = (spool(), BTreeMap::new());
            let (mut pushed, mut popped) = (0, 0);
            let mut saved = (spool.queue.clone(), 0, 0);
            for _ in 0..200 {
                let count = random.random_range(0..400);
                match random.random_range(0..10) {
                    0..3 => {
                        spool.queue.tail.extend((pushed..pushed + count).map(job));
                        pushed += count;
                    }
                    3..6 => {
                        for job in std::iter::from_fn(|| spool.pop_front()).take(count as usize) {
                            assert_eq!(job.burst.first_seq, popped, "seed {seed}");
                            popped += 1;
                        }
                    }
                    6 => {
                        pages.extend(spool.cut_pages().map(|(id, jobs)| (id, jobs.clone())));
                        spool.forget_unwritten();
                        saved = (spool.queue.clone(), pushed, popped);
                    }
                    // This is a save whose write fails.
                    7 => drop(spool.cut_pages()),
                    8 if count < 100 => {
                        (spool, pushed, popped) = (Spool::new(saved.0.clone()), saved.1, saved.2);
                    }
                    _ => {}
                }
                if let Some(page) = spool.wanted_page().filter(|_| random.random()) {
                    spool.load(page, spool.unwritten(page).unwrap_or_else(|| pages[&page].clone()));
                }
                assert_eq!(spool.queue.jobs(), pushed - popped, "seed {seed}");
            }
            assert!(popped > 2 * PAGE, "seed {seed}");
        }
    }

    #[test]
    fn a_lost_page_and_old_jobs_are_counted_and_the_rest_goes_on() {
        let mut spool = spool();
        spool.queue.tail.extend((0..PAGE + 10).map(job));
        assert_eq!(spool.cut_pages().count(), 1);
        spool.forget_unwritten();
        assert_eq!((spool.drop_old(NOW), spool.front()), (0, None));
        spool.load((7, 0), Vec::new());
        assert_eq!(spool.drop_old(NOW + PAGE + 3), PAGE + 3);
        assert_eq!(spool.pop_front(), Some(job(PAGE + 3)));
    }
}
