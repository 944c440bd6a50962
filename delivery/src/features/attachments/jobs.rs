//! A lane's queue of clean-up. `tidings-files` runs the jobs.

use serde::{Deserialize, Serialize};
use tidings_schema::{IdParts, Lanes, attachment::FileJob, tables};
use tidings_store::Headroom;

use crate::{
    actor::Actor,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    rule::{Decision, Rule},
};

/// No job is due before its own commit, so a reader knows from the checkpoint which ones it can see.
pub(super) fn schedule(draft: &mut Draft, due_ms: u64, job: &FileJob) {
    let id = draft.next_id();
    let place = tables::file_job_place(due_ms.max(id.unix_ms()), id);
    draft.put(tables::file_jobs(draft.lane).at(place), job);
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FinishFileJobs {
    pub lane: u16,
    pub places: Vec<[u8; 16]>,
    /// No other job is due before this time.
    pub done_before_ms: u64,
}

impl Rule for FinishFileJobs {
    type Reads = ();

    fn lane(&self, _: Lanes) -> u16 {
        self.lane
    }

    fn reads(&self, _: &mut Loader, _: &Actor) {}

    fn decide(&self, (): (), draft: &mut Draft, _: &Actor) -> Decision {
        for place in &self.places {
            draft.write(tables::file_jobs(self.lane).at(*place).delete());
        }
        draft.put(tables::file_jobs_done(self.lane), &self.done_before_ms);
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }

    fn is_idempotent(&self) -> bool {
        true
    }
}
