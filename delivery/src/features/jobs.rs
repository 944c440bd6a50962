//! Ending a background job. Only the janitor asks for this.

use serde::{Deserialize, Serialize};
use tidings_protocol::EventId;
use tidings_schema::{IdParts, Lanes, tables};
use tidings_store::Headroom;

use crate::{
    actor::Actor,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    rule::{Decision, Rule},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FinishJob {
    pub id: EventId,
}

impl Rule for FinishJob {
    type Reads = ();

    fn lane(&self, _: Lanes) -> u16 {
        self.id.lane()
    }

    fn reads(&self, _: &mut Loader, _: &Actor) {}

    fn decide(&self, (): Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        draft.write(tables::background_jobs(self.id.lane()).at(self.id).delete());
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }
}
