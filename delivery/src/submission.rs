//! The request that carries commands to a lane, and its progress there.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidings_bus::{Request, Responder};
use tidings_protocol::UserId;
use tidings_store::Headroom;

use crate::{
    actor::Actor,
    cost::{Allowance, Cost},
    features::Command,
    outcome::Outcomes,
    queue::Queued,
};

/// One actor's commands for one lane, which decides them in order. Sending it again is safe.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submit {
    /// Random, and the same in every attempt.
    pub id: [u8; 16],
    pub actor: Actor,
    pub commands: Arc<[Command]>,
    pub allowance: Allowance,
}

impl Request for Submit {
    const SERVICE: &'static str = "lane";
    /// One entry per command and their cost, or why the lane cannot work for now.
    type Reply = Result<(Outcomes, Cost), String>;
}

/// A [`Submit`] that a lane has received. A large one may take several commits.
pub struct Submission {
    pub submit: Submit,
    pub outcomes: Outcomes,
    pub cost: Cost,
    pub responder: Responder<Submit>,
}

impl Submission {
    pub fn new(submit: Submit, responder: Responder<Submit>) -> Self {
        let outcomes = Vec::with_capacity(submit.commands.len());
        Self { submit, outcomes, cost: Cost::default(), responder }
    }

    pub fn undecided(&self) -> &[Command] {
        &self.submit.commands[self.outcomes.len()..]
    }

    /// Whether all of its commands may still be written when the disk has this much room.
    pub fn fits(&self, headroom: Headroom) -> bool {
        let Submit { actor, commands, .. } = &self.submit;
        commands.iter().all(|command| headroom >= command.least_headroom(actor))
    }
}

impl Queued for Submission {
    fn user(&self) -> &Option<UserId> {
        &self.submit.actor.user
    }

    fn bytes(&self) -> usize {
        self.undecided().iter().map(Command::weight).sum()
    }
}
