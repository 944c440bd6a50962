//! Looks up the code of an invite link, and throttles those who guess.

use tidings_delivery::command::Actor;
use tidings_protocol::{Action, Error};
use tidings_queries::{
    invites::{self, FoundInvite},
    unavailable,
};
use tidings_schema::invite::no_such_invite;
use tidings_store::Store;

use crate::quotas::QuotaMeter;

/// Only a wrong code is charged. But a user who has no guesses left is refused a right one too, or
/// the refusals would not slow them.
pub async fn look_up(
    store: &Store,
    quotas: &QuotaMeter,
    actor: &Actor,
    code: &str,
    now_ms: u64,
) -> Result<FoundInvite, Error> {
    let user = actor.user.as_ref();
    if let Some(user) = user {
        quotas.check_left(user, Action::Guess).await?;
    }
    let found = match code.parse() {
        Ok(code) => invites::find(store, user, code, now_ms).await.map_err(unavailable)?,
        Err(_) => None,
    };
    if let Some(user) = user.filter(|_| found.is_none()) {
        quotas.charge(user, Action::Guess).await?;
    }
    found.ok_or_else(no_such_invite)
}
