//! Who sends to whom.

use std::ops::Range;

use rand::{RngExt, rngs::SmallRng};

use crate::wire::User;

const GROUP: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Recipient {
    User(User),
    Room(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Shape {
    /// One-to-one: user 0 with user 1, 2 with 3, and so on
    Pairs,
    /// One-to-one: the first half write to the second half, who never answer
    OneWay,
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
            Self::Pairs | Self::OneWay => 2,
            Self::Groups => GROUP,
            Self::Spread | Self::Channel => 1,
        }
    }

    /// The number of senders, who are the first users.
    pub fn senders(self, users: u32) -> u32 {
        match self {
            Self::Channel => 1,
            Self::OneWay => users / 2,
            Self::Pairs | Self::Spread | Self::Groups => users,
        }
    }

    pub fn room(self, User(user): User) -> Option<u32> {
        match self {
            Self::Pairs | Self::OneWay | Self::Spread => None,
            Self::Groups => Some(user / GROUP),
            Self::Channel => Some(0),
        }
    }

    /// Returns the members of each room.
    pub fn rooms(self, users: u32) -> impl Iterator<Item = Range<u32>> {
        let count = self.room(User(users - 1)).map_or(0, |last| last + 1);
        (0..count).map(move |room| self.members(Recipient::Room(room), users))
    }

    pub fn members(self, to: Recipient, users: u32) -> Range<u32> {
        match to {
            Recipient::User(User(user)) => user..user + 1,
            Recipient::Room(_) if self == Self::Channel => 0..users,
            Recipient::Room(room) => room * GROUP..(room + 1) * GROUP,
        }
    }

    pub fn target(self, sender: User, users: u32, random: &mut SmallRng) -> Recipient {
        match self.room(sender) {
            Some(room) => Recipient::Room(room),
            None if self == Self::Pairs => Recipient::User(User(sender.0 ^ 1)),
            None if self == Self::OneWay => Recipient::User(User(sender.0 + users / 2)),
            None => Recipient::User(User((sender.0 + random.random_range(1..users)) % users)),
        }
    }
}
