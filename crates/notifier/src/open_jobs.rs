//! Lets a job that has to wait stand for later ones of the same device and conversation.
//!
//! Such a job is queued with no end to its burst, so it still covers them after a crash. Memory has
//! the true end, which keeps it from notifying early of a message whose own job is not due yet.

use std::num::NonZeroUsize;

use lru::LruCache;
use tidings_protocol::ConversationId;
use tidings_schema::{
    IdParts,
    notification_queue::{Burst, Job},
    push::DeviceId,
};

const MOST_JOBS: NonZeroUsize = NonZeroUsize::new(100_000).expect("it is not zero");
/// A job expires by its own age, so it stands only for messages that come soon after it.
const OPEN_FOR_MS: u64 = 10 * 60_000;
const NO_END: u64 = u64::MAX;

pub struct OpenJobs(LruCache<(ConversationId, Option<DeviceId>), Burst>);

impl OpenJobs {
    pub fn new() -> Self {
        Self(LruCache::sparse(MOST_JOBS))
    }

    /// Returns the job to queue, or `None` if an open one now stands for it.
    pub fn add(&mut self, mut job: Job) -> Option<Job> {
        let (key, new) = ((job.burst.conversation, job.device), job.burst);
        let covers = |open: &&mut Burst| {
            new.last_id.unix_ms() < open.last_id.unix_ms() + OPEN_FOR_MS
                && (new.is_empty() || open.first_seq <= new.first_seq)
        };
        if let Some(open) = self.0.get_mut(&key).filter(covers) {
            open.last_seq = open.last_seq.max(new.last_seq);
            return None;
        }
        if !new.is_empty() {
            self.0.put(key, new);
            job.burst.last_seq = NO_END;
        }
        Some(job)
    }

    /// Call it when a job leaves its queue, since it can stand for no message after it has begun.
    pub fn close(&mut self, mut job: Job) -> Job {
        let key = (job.burst.conversation, job.device);
        let is_its_own = |open: &&Burst| open.first_id == job.burst.first_id;
        if job.burst.last_seq == NO_END
            && let Some(open) = self.0.peek(&key).filter(is_its_own)
        {
            job.burst.last_seq = open.last_seq;
            self.0.pop(&key);
        }
        job
    }
}
