//! What a user's commands cost: the bytes that they store, and the people whom they reach for the
//! first time. Only the lane knows either, so it measures them and reports them with its answer.

use std::{mem::take, ops::AddAssign};

use serde::{Deserialize, Serialize};
use tidings_protocol::{Error, ErrorCode, UserId};
use tidings_schema::{
    Event,
    format::encoded_size,
    row::{Part, Row},
};

use crate::features::Command;

/// What a row takes besides its value and the names in its key: ids, timestamp, expiry and index.
const ROW_BYTES: usize = 64;
/// The rows that put one user in a conversation, or the tombstones that take them out.
const MEMBER_BYTES: usize = 512;
/// More than one event costs in the largest group that has inbox rows.
const FAN_OUT_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    pub bytes: u64,
    pub reach: u32,
    /// The most people that a command was refused for. The user must wait for that many.
    pub refused_reach: u32,
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.reach = self.reach.saturating_add(other.reach);
        self.refused_reach = self.refused_reach.max(other.refused_reach);
    }
}

/// How many people some commands may reach for the first time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allowance {
    pub people: u32,
    /// No wait allows a command more than this.
    pub burst: u32,
}

impl Allowance {
    pub const UNLIMITED: Self = Self { people: u32::MAX, burst: u32::MAX };

    /// Splits off what `commands` may need, so that two lanes cannot spend the same part.
    pub(crate) fn split_off(&mut self, commands: &[Command]) -> Self {
        if *self == Self::UNLIMITED {
            return *self;
        }
        let people = most_reach(commands).min(self.people);
        self.people -= people;
        Self { people, ..*self }
    }
}

/// The most people that the commands can reach for the first time.
pub fn most_reach(commands: &[Command]) -> u32 {
    commands.iter().map(Command::most_reach).sum::<usize>().try_into().unwrap_or(u32::MAX)
}

/// What the commands are taken to have stored if nobody hears the answer. It errs on the high side.
pub fn assumed_bytes(commands: &[Command]) -> u64 {
    let bytes: usize = commands.iter().map(|command| command.weight() + FAN_OUT_BYTES).sum();
    bytes as u64 + u64::from(most_reach(commands)) * 4 * MEMBER_BYTES as u64
}

/// Measures the command that is being decided.
pub struct Meter {
    allowance: Allowance,
    cost: Cost,
}

impl Default for Meter {
    fn default() -> Self {
        Self { allowance: Allowance::UNLIMITED, cost: Cost::default() }
    }
}

impl Meter {
    /// `spent` is what the earlier commands under this allowance have cost.
    pub fn begin(&mut self, allowance: Allowance, spent: Cost) {
        let people = allowance.people.saturating_sub(spent.reach);
        *self = Self { allowance: Allowance { people, ..allowance }, cost: Cost::default() };
    }

    pub fn end(&mut self, is_accepted: bool) -> Cost {
        let cost = take(&mut self.cost);
        if is_accepted { cost } else { Cost { bytes: 0, reach: 0, ..cost } }
    }

    pub fn count_row(&mut self, Row { key, value, .. }: &Row) {
        let name = |part: &Part| if let Part::Text(name) = part { name.len() } else { 0 };
        let value = value.as_ref().map_or(0, |value| value.len());
        self.count(ROW_BYTES + name(&key.partition.owner) + name(&key.item) + value);
    }

    /// Each user gets an inbox row and has their membership rewritten, and the change log gets an
    /// entry. Rows that pipelined messages share count for each, so that timing sets no price.
    pub fn count_delivery(&mut self, users: &[UserId], event: &Event) {
        let names: usize = users.iter().map(|user| user.len()).sum();
        self.count(ROW_BYTES + names + users.len() * (2 * ROW_BYTES + encoded_size(event)));
    }

    /// For members who have joined or left.
    pub fn count_members(&mut self, members: usize) {
        self.count(members * MEMBER_BYTES);
    }

    pub fn count(&mut self, bytes: usize) {
        self.cost.bytes += bytes as u64;
    }

    /// Makes what the command has stored so far free.
    pub fn waive(&mut self) {
        self.cost.bytes = 0;
    }

    pub fn reach(&mut self, people: usize) -> Result<(), Error> {
        let (people, burst) = (people.try_into().unwrap_or(u32::MAX), self.allowance.burst);
        if let Some(left) = self.allowance.people.checked_sub(people) {
            self.allowance.people = left;
            self.cost.reach += people;
            return Ok(());
        }
        if people > burst {
            return Err(ErrorCode::LimitReached.because(format!(
                "this reaches {people} people for the first time, and the `reach` quota allows at \
                 most {burst} at once"
            )));
        }
        self.cost.refused_reach = people;
        // The gateway adds the time to wait, because only it knows what other lanes have spent.
        Err(ErrorCode::RateLimited.because("the `reach` quota is used up"))
    }
}
