//! One user of a load, who receives and may send.

use std::{
    cell::RefCell,
    rc::Rc,
    task::{Context, Waker},
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result};
use rand::rngs::SmallRng;
use tokio_tungstenite::tungstenite::Message;

use super::{
    Shape,
    checker::{Checker, Step},
};
use crate::{
    connection::Role,
    pace::Pace,
    payload::Bodies,
    peers::{Dialect, Heard},
    tally::Tally,
    wire::User,
};

/// As the Rust client does.
const ACK_INTERVAL: Duration = Duration::from_millis(100);

/// What all the users write to.
pub struct Books {
    pub zero: Instant,
    pub shape: Shape,
    pub dialect: Rc<dyn Dialect>,
    pub bodies: Bodies,
    pub checker: Checker,
    pub tally: Tally,
    pub random: SmallRng,
    /// By user, with what wakes their connection.
    pub paces: Vec<(Pace, Option<Waker>)>,
}

pub struct Talker {
    user: User,
    books: Rc<RefCell<Books>>,
    replies: Vec<Message>,
    acknowledged_at: Option<Duration>,
}

impl Talker {
    pub fn new(user: User, books: Rc<RefCell<Books>>) -> Self {
        Self { user, books, replies: Vec::new(), acknowledged_at: None }
    }
}

impl Role for Talker {
    fn receive(&mut self, frame: &[u8]) -> Result<()> {
        let Books { zero, dialect, bodies, checker, tally, paces, .. } =
            &mut *self.books.borrow_mut();
        let (Heard { accepted, pong }, now) = (dialect.hear(frame)?, zero.elapsed());
        let mut take = |Step { delivered, finished }| {
            delivered.into_iter().for_each(|due| tally.record(due, now));
            if let Some((pace, waker)) = finished.map(|User(sender)| &mut paces[sender as usize])
                && pace.make_room()
            {
                waker.take().into_iter().for_each(Waker::wake);
            }
        };
        for _ in 0..accepted {
            take(checker.accept(self.user)?);
        }
        for number in bodies.numbers_in(frame) {
            take(checker.deliver(self.user, number.context("a body arrived changed")?)?);
        }
        self.replies.extend(pong);
        if self.acknowledged_at.is_none_or(|at| now >= at + ACK_INTERVAL)
            && let Some(ack) = dialect.acknowledge(frame)
        {
            self.acknowledged_at = Some(now);
            self.replies.push(ack);
        }
        Ok(())
    }

    fn request(&mut self, context: &mut Context<'_>) -> Option<Message> {
        if let Some(reply) = self.replies.pop() {
            return Some(reply);
        }
        let Books { zero, shape, dialect, bodies, checker, random, paces, .. } =
            &mut *self.books.borrow_mut();
        let users = paces.len() as u32;
        let (pace, waker) = &mut paces[self.user.0 as usize];
        waker.get_or_insert_with(|| context.waker().clone());
        let (due, to) =
            (pace.next_due(|| zero.elapsed(), context)?, shape.target(self.user, users, random));
        let number = checker.send(self.user, shape.members(to, users), dialect.echoes(to), due);
        Some(dialect.send(number, to, &bodies.body(number)))
    }
}
