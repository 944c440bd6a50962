//! Who sends to whom.

use std::ops::Range;

use rand::{RngExt, rngs::SmallRng};

use crate::{peers::To, wire::User};

const GROUP: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Shape {
    /// One-to-one: user 0 with user 1, 2 with 3, and so on
    Pairs,
    /// One-to-one, each message to a random user
    Spread,
    /// Groups of ten, in which all send
    Groups,
    /// One channel, in which the first user posts
    Channel,
}

impl Shape {
    /// The number of users must be a multiple of this.
    pub fn unit(self) -> u32 {
        match self {
            Self::Pairs => 2,
            Self::Groups => GROUP,
            Self::Spread | Self::Channel => 1,
        }
    }

    /// They are the first users.
    pub fn senders(self, users: u32) -> u32 {
        if self == Self::Channel { 1 } else { users }
    }

    pub fn room(self, User(user): User) -> Option<u32> {
        match self {
            Self::Pairs | Self::Spread => None,
            Self::Groups => Some(user / GROUP),
            Self::Channel => Some(0),
        }
    }

    /// The members of each.
    pub fn rooms(self, users: u32) -> impl Iterator<Item = Range<u32>> {
        let count = self.room(User(users - 1)).map_or(0, |last| last + 1);
        (0..count).map(move |room| self.members(To::Room(room), users))
    }

    pub fn members(self, to: To, users: u32) -> Range<u32> {
        match to {
            To::User(User(user)) => user..user + 1,
            To::Room(_) if self == Self::Channel => 0..users,
            To::Room(room) => room * GROUP..(room + 1) * GROUP,
        }
    }

    pub fn target(self, sender: User, users: u32, random: &mut SmallRng) -> To {
        match self.room(sender) {
            Some(room) => To::Room(room),
            None if self == Self::Pairs => To::User(User(sender.0 ^ 1)),
            None => To::User(User((sender.0 + random.random_range(1..users)) % users)),
        }
    }
}
