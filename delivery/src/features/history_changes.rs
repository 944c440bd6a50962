//! Removing from a history who joined, left or renamed. Only the janitor asks for these.

use serde::{Deserialize, Serialize};
use tidings_protocol::UserId;
use tidings_schema::{
    Lanes,
    history_change::{ChangeLocation, HistoryChange},
    tables,
};
use tidings_store::Headroom;

use crate::{
    actor::Actor,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{Decision, Rule},
};

/// Deletes a change whose messages are gone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PurgeChange(pub ChangeLocation);

impl Rule for PurgeChange {
    type Reads = ();

    fn lane(&self, lanes: Lanes) -> u16 {
        lanes.of_conversation(self.0.conversation)
    }

    fn reads(&self, _: &mut Loader, _: &Actor) {}

    fn decide(&self, (): Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        draft.write(tables::history_change(self.0).delete());
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }

    fn is_idempotent(&self) -> bool {
        true
    }
}

/// Takes an erased user's name out of a change, and forgets that it was there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EraseFromChange {
    pub user: UserId,
    pub location: ChangeLocation,
}

impl Rule for EraseFromChange {
    type Reads = Read<HistoryChange>;

    fn lane(&self, lanes: Lanes) -> u16 {
        lanes.of_conversation(self.location.conversation)
    }

    fn reads(&self, loader: &mut Loader, _: &Actor) -> Self::Reads {
        loader.read(tables::history_change(self.location))
    }

    fn decide(&self, change: Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        let Self { user, location } = self;
        if let Some(change) = draft.get(change)? {
            draft.write(
                tables::history_change(*location).put_or_delete(change.without(user).as_ref()),
            );
        }
        draft.write(
            tables::named_in(user, tables::time_bucket(location.id)).at(location.id).delete(),
        );
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }

    fn is_idempotent(&self) -> bool {
        true
    }
}
