//! Recording a change of presence for the webhooks. Only the presence service asks for this.

use serde::{Deserialize, Serialize};
use tidings_protocol::{PresenceState, UserId};
use tidings_schema::{Lanes, tables};

use crate::{
    actor::Actor,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{Decision, Rule},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AnnouncePresence {
    pub user: UserId,
    pub state: PresenceState,
    pub at: u64,
}

impl Rule for AnnouncePresence {
    type Reads = Read<PresenceState>;

    fn lane(&self, lanes: Lanes) -> u16 {
        lanes.of_user(&self.user)
    }

    fn reads(&self, loader: &mut Loader, _: &Actor) -> Self::Reads {
        loader.read(tables::announced_state(loader.lane, &self.user))
    }

    /// A presence shard's new owner reports every user again, so only a real change is passed on.
    fn decide(&self, announced: Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        let Self { user, state, at } = self.clone();
        if draft.get(announced)?.unwrap_or_default() != state {
            let stored = Some(&state).filter(|state| **state != PresenceState::Offline);
            draft.write(tables::announced_state(draft.lane, &user).put_or_delete(stored));
            draft.log_presence(user, state, at);
        }
        Ok(Outcome::Done)
    }
}
