//! What is kept by the lane that a user hashes to.

use crate::command::{Outcome, UserCommand};
use tidings_protocol::{ErrorCode, PresenceState, UserId, Visibility};
use tidings_schema::{
    Event, StateUpdate,
    access::Access,
    notice::Subject,
    quotas::{QuotaChange, QuotaPlan, QuotaScope},
    record::{BackgroundJob, Settings},
    tables,
};

use super::Decision;
use crate::draft::Draft;

pub fn decide(draft: &mut Draft, user: &UserId, personal: &UserCommand) -> Decision {
    match *personal {
        UserCommand::Settings { presence, read_receipts } => {
            settings(draft, user, presence, read_receipts)
        }
        UserCommand::Presence { state, at } => presence(draft, user, state, at),
        UserCommand::Kick => access(draft, user, |_, access| access.kicks += 1),
        UserCommand::Ban(until) => access(draft, user, |_, access| access.banned_until = until),
        UserCommand::Revoke(before) => access(draft, user, |_, access| revoke(access, before)),
        UserCommand::Erase(before) => access(draft, user, |draft, access| {
            revoke(access, before);
            if !std::mem::replace(&mut access.erasing, true) {
                draft.leave_to_janitor(&BackgroundJob::Erase(user.clone()));
            }
        }),
        UserCommand::Forget => access(draft, user, |draft, access| {
            (access.erasing, access.erased_at) = (false, draft.now_ms);
            draft.write(tables::settings(user).delete());
            store_plan(draft, QuotaScope::User(user.clone()), QuotaPlan::default());
            draft.announce(StateUpdate::Forgotten(user.clone()));
        }),
    }
}

fn access(
    draft: &mut Draft,
    user: &UserId,
    change: impl FnOnce(&mut Draft, &mut Access),
) -> Decision {
    let old = draft.get(tables::access(user))?.unwrap_or_default();
    let mut new = old;
    change(draft, &mut new);
    if new != old {
        new.version += 1;
        draft.put(tables::access(user), &new);
        draft.announce(StateUpdate::Access(user.clone(), new));
    }
    Ok(Outcome::Access(new))
}

fn revoke(access: &mut Access, before: u64) {
    access.revoked_before = access.revoked_before.max(before);
}

/// A shard's new owner tells of everybody again, so only what is news becomes a webhook.
fn presence(draft: &mut Draft, user: &UserId, state: PresenceState, at: u64) -> Decision {
    let slot = || tables::announced_state(draft.lane, user);
    if draft.get(slot())?.unwrap_or_default() != state {
        let row =
            slot().put_or_delete(Some(&state).filter(|state| **state != PresenceState::Offline));
        draft.write(row);
        draft.notify(Subject::Presence { user: user.clone(), state, at });
    }
    Ok(Outcome::Done)
}

fn settings(
    draft: &mut Draft,
    user: &UserId,
    presence: Option<Visibility>,
    read_receipts: Option<bool>,
) -> Decision {
    let old = draft.get(tables::settings(user))?.unwrap_or_default();
    let new = Settings {
        presence: presence.unwrap_or(old.presence),
        hides_reading: read_receipts.map_or(old.hides_reading, |shown| !shown),
    };
    if new != old {
        draft.put(tables::settings(user), &new);
        draft.tell(user, Event::Settings(new));
        draft.announce(StateUpdate::Privacy(user.clone()));
    }
    Ok(Outcome::Settings(new))
}

pub fn amend(draft: &mut Draft, holder: &QuotaScope, amendment: &QuotaChange) -> Decision {
    let mut plan = draft.get(tables::plan(holder))?.unwrap_or_default();
    if !plan.amend(amendment.clone()) {
        let what = match amendment {
            QuotaChange::Quota(action, _) => format!("quota for `{}`", action.as_str()),
            QuotaChange::Tier(_) => "tier".into(),
        };
        return Err(ErrorCode::NotFound
            .because(format!(
                "no {what} is stored for this one; `tidings quota list` shows what is"
            ))
            .at("action"));
    }
    store_plan(draft, holder.clone(), plan);
    Ok(Outcome::Done)
}

fn store_plan(draft: &mut Draft, holder: QuotaScope, plan: QuotaPlan) {
    let lasting = Some(&plan).filter(|plan| plan.holds(draft.now_ms));
    draft.write(tables::plan(&holder).put_or_delete(lasting).expiring(plan.until()));
    draft.announce(StateUpdate::QuotaPlan(holder, plan));
}
