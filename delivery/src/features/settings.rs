//! A user's settings of privacy and notifications.

use serde::{Deserialize, Serialize};
use tidings_protocol::{Action, Error, ReachableBy, UserId, Visibility, request::SettingsSet};
use tidings_schema::{Event, Lanes, StateUpdate, record::Settings, tables};

use crate::{
    actor::Actor,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{Decision, Requester, Rule, StoredRequest},
};

/// A lower time is in seconds, or is a duration.
const YEAR_2001_MS: u64 = 1_000_000_000_000;

/// `None` leaves a setting as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChangeSettings {
    pub user: UserId,
    pub presence: Option<Visibility>,
    pub read_receipts: Option<bool>,
    pub reachable_by: Option<ReachableBy>,
    pub push_preview: Option<bool>,
    pub quiet_until: Option<u64>,
}

impl StoredRequest for SettingsSet {
    const ACTION: Action = Action::Update;
    type Command = ChangeSettings;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let Self { presence, read_receipts, reachable_by, push_preview, quiet_until } = self;
        if quiet_until.is_some_and(|until| (1..YEAR_2001_MS).contains(&until)) {
            return Err(Error::bad_field(
                "quiet_until",
                "`quiet_until` is in Unix milliseconds, or 0 to end the quiet time",
            ));
        }
        Ok(ChangeSettings {
            user: requester.actor.person()?.clone(),
            presence,
            read_receipts,
            reachable_by,
            push_preview,
            quiet_until,
        })
    }
}

impl Rule for ChangeSettings {
    type Reads = Read<Settings>;

    fn lane(&self, lanes: Lanes) -> u16 {
        lanes.of_user(&self.user)
    }

    fn reads(&self, loader: &mut Loader, _: &Actor) -> Self::Reads {
        loader.read(tables::settings(&self.user))
    }

    fn decide(&self, settings: Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        let old = draft.get(settings)?.unwrap_or_default();
        let new = Settings {
            presence: self.presence.unwrap_or(old.presence),
            hides_reading: self.read_receipts.map_or(old.hides_reading, |shown| !shown),
            reachable_by: self.reachable_by.unwrap_or(old.reachable_by),
            hides_previews: self.push_preview.map_or(old.hides_previews, |shown| !shown),
            quiet_until: self.quiet_until.unwrap_or(old.quiet_until),
            quiet_ended: match self.quiet_until {
                Some(until) if until != old.quiet_until => {
                    old.quiet_ended.max(old.quiet_until.min(draft.now_ms))
                }
                _ => old.quiet_ended,
            },
        };
        if new != old {
            draft.put(tables::settings(&self.user), &new);
            draft.tell(&self.user, Event::Settings(new));
            draft.announce(StateUpdate::Privacy(self.user.clone()));
        }
        Ok(Outcome::Settings(new))
    }
}
