//! A generated community: who is in which room, and which membership each user has held out.

use std::{cmp::Reverse, collections::BTreeSet};

use anyhow::{Result, ensure};
use clap::value_parser;
use rand::{RngExt, SeedableRng, rngs::SmallRng};

use crate::zipf;

#[derive(clap::Args)]
pub struct Shape {
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u32).range(1..=100_000))]
    pub users: u32,
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(2..))]
    pub rooms: u32,
    /// Each room belongs to one interest, and each user has one or two
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(1..))]
    pub interests: u32,
    /// The mean number of rooms that a user joins, with the one that is held out
    #[arg(long, default_value_t = 8, value_parser = value_parser!(u32).range(2..=100))]
    pub joins: u32,
    /// The percentage of joins that go by popularity alone, whatever the user's interests
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(0..=100))]
    pub noise: u32,
    /// The room of rank N draws users in proportion to 1 / N ^ SKEW
    #[arg(long, default_value_t = 1.0)]
    pub skew: f64,
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
}

pub struct Member {
    pub rooms: BTreeSet<u32>,
    /// The user chose this room too, but the server is not told.
    pub held_out: u32,
}

pub struct Community {
    pub users: Vec<Member>,
    /// The users in each room.
    pub rooms: Vec<Vec<u32>>,
    largest_first: Vec<u32>,
}

/// A steep skew may keep choosing the same rooms, so a user gives up after so many tries.
const MOST_TRIES: usize = 10_000;

impl Community {
    pub fn generate(shape: &Shape) -> Result<Self> {
        let &Shape { users, rooms, interests, joins, noise, skew, seed } = shape;
        ensure!(interests <= rooms, "there are more interests than rooms");
        let mut random = SmallRng::seed_from_u64(seed);
        // A room's number is its rank, and the rooms are dealt to the interests in turn.
        let anywhere = zipf::by_rank(0..rooms, skew)?;
        let within = (0..interests)
            .map(|first| zipf::by_rank((first..rooms).step_by(interests as usize), skew))
            .collect::<Result<Vec<_>>>()?;
        let member = |_| {
            let first = random.random_range(..interests);
            let second = if random.random() { random.random_range(..interests) } else { first };
            let (count, mut rooms) = (random.random_range(2..=2 * joins as usize - 2), Vec::new());
            for _ in 0..MOST_TRIES {
                let interest = if random.random() { first } else { second };
                let room = if random.random_ratio(noise, 100) {
                    random.sample(&anywhere) as u32
                } else {
                    interest + interests * random.sample(&within[interest as usize]) as u32
                };
                if !rooms.contains(&room) {
                    rooms.push(room);
                }
                if rooms.len() == count {
                    break;
                }
            }
            let held_out = rooms.swap_remove(random.random_range(..rooms.len()));
            Member { rooms: BTreeSet::from_iter(rooms), held_out }
        };
        let users = Vec::from_iter((0..users).map(member));
        let (mut largest_first, mut rooms) =
            (Vec::from_iter(0..rooms), vec![Vec::new(); rooms as usize]);
        for (user, member) in (0..).zip(&users) {
            member.rooms.iter().for_each(|room| rooms[*room as usize].push(user));
        }
        largest_first.sort_by_key(|room| Reverse(rooms[*room as usize].len()));
        Ok(Self { users, rooms, largest_first })
    }

    /// What popularity alone would suggest: the largest rooms that the user is not in.
    pub fn popular(&self, member: &Member) -> impl Iterator<Item = u32> {
        self.largest_first.iter().copied().filter(|room| !member.rooms.contains(room))
    }
}
