//! One virtual user of a load, who receives and may send.

use std::{
    cell::RefCell,
    rc::Rc,
    task::{Context, Waker},
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result};
use rand::rngs::SmallRng;
use tokio_tungstenite::tungstenite::Message;

use super::checker::{Checker, Progress};
use crate::{
    connection::Behaviour,
    delivery_stats::DeliveryStats,
    pacer::Pacer,
    payload::Bodies,
    peers::{Parsed, Protocol},
    shape::Shape,
    wire::User,
};

/// The same interval as the Rust client's.
pub const ACK_INTERVAL: Duration = Duration::from_millis(100);

/// The state that all virtual users share.
pub struct LoadState {
    pub started: Instant,
    pub shape: Shape,
    pub protocol: Rc<dyn Protocol>,
    pub bodies: Bodies,
    pub checker: Checker,
    pub stats: DeliveryStats,
    pub random: SmallRng,
    /// Each user's pacer, with the waker of their connection.
    pub pacers: Vec<(Pacer, Option<Waker>)>,
}

pub struct VirtualUser {
    user: User,
    state: Rc<RefCell<LoadState>>,
    replies: Vec<Message>,
    acknowledged_at: Option<Duration>,
}

impl VirtualUser {
    pub fn new(user: User, state: Rc<RefCell<LoadState>>) -> Self {
        Self { user, state, replies: Vec::new(), acknowledged_at: None }
    }
}

impl Behaviour for VirtualUser {
    fn receive(&mut self, frame: &[u8]) -> Result<()> {
        let LoadState { started, protocol, bodies, checker, stats, pacers, .. } =
            &mut *self.state.borrow_mut();
        let (Parsed { accepted, pong }, now) = (protocol.parse(frame)?, started.elapsed());
        let mut take = |Progress { delivered, finished }| {
            delivered.into_iter().for_each(|due| stats.record(due, now));
            if let Some((pacer, waker)) = finished.map(|User(sender)| &mut pacers[sender as usize])
                && pacer.free_slot()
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
            && let Some(ack) = protocol.acknowledge(frame)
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
        let LoadState { started, shape, protocol, bodies, checker, random, pacers, .. } =
            &mut *self.state.borrow_mut();
        let users = pacers.len() as u32;
        let (pacer, waker) = &mut pacers[self.user.0 as usize];
        waker.get_or_insert_with(|| context.waker().clone());
        let (due, to) = (
            pacer.next_due(|| started.elapsed(), context)?,
            shape.target(self.user, users, random),
        );
        let number = checker.send(self.user, shape.members(to, users), protocol.echoes(to), due);
        Some(protocol.send(number, to, &bodies.body(number)))
    }
}
