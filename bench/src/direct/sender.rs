//! One user of the `direct` workload, who both sends and receives.

use std::{cell::RefCell, rc::Rc, task::Context, time::Instant};

use anyhow::{Context as _, Result};
use rand::{RngExt, rngs::SmallRng};

use crate::{
    checker::Checker,
    connection::Role,
    pace::Pace,
    tally::Tally,
    wire::{self, Frame, User},
};

/// What all the users write to.
pub struct Books {
    pub zero: Instant,
    pub checker: Checker,
    pub tally: Tally,
}

pub enum Peers {
    /// User 0 with user 1, 2 with 3, and so on.
    Paired,
    /// Any of the others, chosen anew for each message.
    Spread { users: u32, random: SmallRng },
}

impl Peers {
    fn choose(&mut self, User(sender): User) -> User {
        User(match self {
            Self::Paired => sender ^ 1,
            Self::Spread { users, random } => (sender + random.random_range(1..*users)) % *users,
        })
    }
}

pub struct Sender {
    pub user: User,
    pub peers: Peers,
    pub pace: Pace,
    pub books: Rc<RefCell<Books>>,
}

impl Role for Sender {
    fn receive(&mut self, frame: &Frame) -> Result<()> {
        let Books { zero, checker, tally } = &mut *self.books.borrow_mut();
        if frame.r#type == "ok" {
            let (number, place) = frame.acceptance().context("received an incomplete `ok`")?;
            self.pace.accepted();
            return Ok(checker.accept(self.user, number, place)?);
        }
        let now = zero.elapsed();
        for event in &frame.events {
            let delivery = event.delivery().context("received an event that nobody sent")?;
            if let Some(due) = checker.deliver(self.user, delivery)? {
                tally.record(due, now);
            }
        }
        Ok(())
    }

    fn request(&mut self, context: &mut Context<'_>) -> Option<String> {
        let Books { zero, checker, .. } = &mut *self.books.borrow_mut();
        let due = self.pace.next_due(zero.elapsed(), context)?;
        let to = self.peers.choose(self.user);
        let number = checker.send(self.user, to, due);
        Some(wire::send(number, to, checker.bodies.text(number)))
    }
}
