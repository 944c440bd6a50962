//! Storing conversations that took place elsewhere. Only `tidings import` asks for these.
//!
//! Each rule runs [quietly](crate::draft::Draft::quietly), so no client, webhook or push service
//! hears of it. Who could write what was decided by the other service, so no permission is checked.

mod conversation;
mod marks;
mod members;
mod messages;

pub use conversation::ImportConversation;
pub use marks::{ImportMarks, ImportedMark};
pub use members::ImportMembers;
pub use messages::{ImportMessages, ImportedMessage};
use tidings_protocol::{Error, admin::import::User, request::ProfileSet};

use super::profiles::SetProfile;
use crate::{
    actor::Actor,
    rule::{Requester, StoredRequest},
};

fn requester(actor: &Actor) -> Requester<'_> {
    Requester { actor, erased_at: 0, may_start_direct: true, report_retention_ms: 0 }
}

/// Checks a user's fields. The command leaves a profile alone unless it is empty.
pub fn profile(user: &User) -> Result<SetProfile, Error> {
    let User { user, name, avatar, status, data } = user.clone();
    let request = ProfileSet { name, avatar, status, data, avatar_attachment: None };
    request.plan(&requester(&Actor::backend(Some(user)))).map(SetProfile::only_if_empty)
}
