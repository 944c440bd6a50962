//! What the directory knows of a listed group or a channel.

use serde::{Deserialize, Serialize};
use tidings_protocol::{EventId, JoinRule, Name, Tenant};

use crate::record::Info;

const HOUR_MS: u64 = 3_600_000;
const WEEK_HOURS: u32 = 7 * 24;

/// The row stays when a group leaves the directory, because its members' rows refer to `activity`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    /// `None` while the group is not listed.
    pub details: Option<Details>,
    pub members: u64,
    pub activity: Activity,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Details {
    /// When it was first listed. Listing it again does not make it newer.
    pub since: EventId,
    pub tenant: Option<Tenant>,
    pub title: String,
    pub category: Option<Name>,
    pub join: JoinRule,
}

impl Details {
    pub fn of(info: &Info) -> Self {
        Self {
            since: info.listed,
            tenant: info.tenant.clone(),
            title: info.title.clone().unwrap_or_default(),
            category: info.room.category.clone(),
            join: info.room.join,
        }
    }
}

/// Hours since 1970. Zero is never.
pub type Hour = u32;

pub fn hour_at(unix_ms: u64) -> Hour {
    (unix_ms / HOUR_MS) as Hour
}

/// How many members were last active in each hour, oldest first.
///
/// Each membership holds its own last hour, so a member counts once however much they write, and
/// no name is stored here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Activity(Vec<(Hour, u32)>);

impl Activity {
    /// Moves a member from the hour in which they were last active to `now`.
    pub fn record(&mut self, last: Hour, now: Hour) {
        self.forget(last);
        self.0.retain(|(hour, _)| hour + WEEK_HOURS >= now);
        match self.0.binary_search_by_key(&now, |(hour, _)| *hour) {
            Ok(at) => self.0[at].1 += 1,
            Err(at) => self.0.insert(at, (now, 1)),
        }
    }

    /// Takes out a member who leaves, or they could count again by coming back.
    pub fn forget(&mut self, last: Hour) {
        self.0.retain_mut(|(hour, count)| {
            *count = count.saturating_sub(u32::from(*hour == last));
            *count > 0
        });
    }

    pub fn in_past_week(&self, now: Hour) -> u64 {
        let recent = self.0.iter().filter(|(hour, _)| hour + WEEK_HOURS >= now);
        recent.map(|(_, count)| u64::from(*count)).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_counts_the_distinct_members_of_the_past_week() {
        let (mut activity, mut last, mut now, mut seed) =
            (Activity::default(), [0; 40], 500_000, 1u64);
        for _ in 0..5000 {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let (member, roll) = ((seed >> 33) as usize % last.len(), (seed >> 20) as u32 % 10);
            now += roll;
            if roll == 0 {
                activity.forget(std::mem::take(&mut last[member]));
            } else {
                activity.record(std::mem::replace(&mut last[member], now), now);
            }
            let expected = last.iter().filter(|hour| now - **hour <= 168).count();
            assert_eq!(activity.in_past_week(now), expected as u64);
        }
        assert_eq!(activity.in_past_week(now + 169), 0);
    }
}
