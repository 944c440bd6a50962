//! Changing the stored quotas of a user, of a tier, of a tenant or of everybody. Only operators ask for this.

use serde::{Deserialize, Serialize};
use tidings_protocol::{ErrorCode, Tenant};
use tidings_schema::{
    Lanes, StateUpdate,
    quotas::{QuotaChange, QuotaPlan, QuotaScope},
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChangeQuota {
    pub scope: QuotaScope,
    pub change: QuotaChange,
}

impl Rule for ChangeQuota {
    type Reads = Read<QuotaPlan>;

    fn lane(&self, lanes: Lanes) -> u16 {
        match &self.scope {
            QuotaScope::User(user) => lanes.of_user(user),
            // The lane of the tenant's account deletes the plan at the end of an erasure.
            QuotaScope::Tenant(name) => {
                name.parse().map_or(0, |tenant: Tenant| lanes.of_user(&tenant.account()))
            }
            QuotaScope::Tier(_) | QuotaScope::Default => 0,
        }
    }

    fn reads(&self, loader: &mut Loader, _: &Actor) -> Self::Reads {
        loader.read(tables::plan(&self.scope))
    }

    fn decide(&self, plan: Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        let mut plan = draft.get(plan)?.unwrap_or_default();
        if !plan.amend(self.change.clone()) {
            let what = match &self.change {
                QuotaChange::Quota(action, _) => format!("quota for `{}`", action.as_str()),
                QuotaChange::Tier(_) => "tier".into(),
            };
            let message =
                format!("no {what} is stored for this one; `tidings quota list` shows what is");
            return Err(ErrorCode::NotFound.because(message).at("action"));
        }
        store_plan(draft, self.scope.clone(), plan);
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Last
    }
}

/// Deletes the row instead if nothing in the plan applies any more.
pub(super) fn store_plan(draft: &mut Draft, scope: QuotaScope, plan: QuotaPlan) {
    let in_force = Some(&plan).filter(|plan| plan.holds(draft.now_ms));
    draft.write(tables::plan(&scope).put_or_delete(in_force).expiring(plan.until()));
    draft.announce(StateUpdate::QuotaPlan(scope, plan));
}
