//! Kicking and banning a user, and revoking their tokens. Only the system asks for these.

use serde::{Deserialize, Serialize};
use tidings_protocol::UserId;
use tidings_schema::{Lanes, StateUpdate, access::Access, tables};
use tidings_store::Headroom;

use crate::{
    actor::Actor,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{Decision, Rule},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChangeAccess {
    pub user: UserId,
    pub change: AccessChange,
}

/// Times are Unix milliseconds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum AccessChange {
    Kick,
    /// Bans the user until this time. Zero ends a ban.
    Ban(u64),
    /// Revokes the tokens that were issued before this time.
    Revoke(u64),
}

impl Rule for ChangeAccess {
    type Reads = Read<Access>;

    fn lane(&self, lanes: Lanes) -> u16 {
        lanes.of_user(&self.user)
    }

    fn reads(&self, loader: &mut Loader, _: &Actor) -> Self::Reads {
        loader.read(tables::access(&self.user))
    }

    fn decide(&self, access: Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        update(access, draft, &self.user, |_, access| match self.change {
            AccessChange::Kick => access.kicks += 1,
            AccessChange::Ban(until) => access.banned_until = until,
            AccessChange::Revoke(before) => {
                access.revoked_before = access.revoked_before.max(before)
            }
        })
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Last
    }
}

/// Applies `change`. If the record differs then, it gets its next version and all gateways hear of it.
pub(super) fn update(
    access: Read<Access>,
    draft: &mut Draft,
    user: &UserId,
    change: impl FnOnce(&mut Draft, &mut Access),
) -> Decision {
    let old = draft.get(access)?.unwrap_or_default();
    let mut new = old;
    change(draft, &mut new);
    if new != old {
        new.version += 1;
        draft.put(tables::access(user), &new);
        draft.announce(StateUpdate::Access(user.clone(), new));
    }
    Ok(Outcome::Access(new))
}
