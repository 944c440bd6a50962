//! What is kept by the lane that a user hashes to.

use tidings_bus::messages::lane::Outcome;
use tidings_protocol::{Action, Quota, UserId, Visibility};
use tidings_schema::{Change, Event, record::Settings, tables};

use super::Decision;
use crate::draft::Draft;

pub fn settings(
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
        draft.announce(Change::Privacy(user.clone()));
    }
    Ok(Outcome::Settings(new))
}

pub fn quota(draft: &mut Draft, user: &UserId, action: Action, quota: Option<Quota>) -> Decision {
    let mut overrides = draft.get(tables::overrides(user))?.unwrap_or_default();
    overrides.remove(&action);
    overrides.extend(quota.map(|quota| (action, quota)));
    draft.write(
        tables::overrides(user)
            .put_or_delete(Some(&overrides).filter(|overrides| !overrides.is_empty())),
    );
    draft.announce(Change::Quotas(user.clone(), overrides));
    Ok(Outcome::Done)
}
