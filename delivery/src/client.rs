//! Sends commands to their lanes, and retries them through a failover.

use std::{collections::BTreeMap, time::Duration};

use futures_util::future::join_all;
use tidings_bus::{Bus, Role, Unanswered};
use tidings_protocol::{Error, ErrorCode};
use tidings_schema::{
    Lanes,
    format::{NEWEST, version_of_message},
};
use tokio::time::{sleep, timeout};

use crate::{
    actor::Actor,
    cost::{Allowance, Cost},
    features::Command,
    outcome::Outcome,
    submission::Submit,
};

/// The time for all attempts. It is longer than a lane takes to move to another node.
const TIMEOUT: Duration = Duration::from_secs(8);
/// The timeout of the first call to another node. It doubles, so that retries do not swamp a slow lane.
const FIRST_ATTEMPT: Duration = Duration::from_secs(2);
/// The timeout once the lane's owner is lost. It is short because a dead node stays subscribed, so
/// NATS swallows calls instead of reporting that no successor listens yet.
const ATTEMPT_AFTER_FAILOVER: Duration = Duration::from_millis(250);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

type Results = Vec<Result<Outcome, Error>>;

/// How any service on any node gets commands committed.
#[derive(Clone)]
pub struct LaneClient {
    bus: Bus,
    lanes: Lanes,
}

impl LaneClient {
    pub fn new(bus: &Bus, lanes: Lanes) -> Self {
        Self { bus: bus.clone(), lanes }
    }

    /// Commands for one conversation commit in order, provided that the caller waits for each call.
    pub async fn commit(&self, actor: &Actor, commands: Vec<Command>) -> Results {
        self.commit_within(Allowance::UNLIMITED, actor, commands).await.0
    }

    /// Like [`Self::commit`], for an actor who is charged the cost.
    pub async fn commit_within(
        &self,
        allowance: Allowance,
        actor: &Actor,
        commands: Vec<Command>,
    ) -> (Results, Cost) {
        let common = self.bus.common_format();
        if common == NEWEST {
            return self.commit_all(allowance, actor, commands).await;
        }
        // During a rolling upgrade, an older node may own the lane or have to read what it stores.
        let is_known =
            |command: &Command| command.since().max(version_of_message(command)) <= common;
        let known: Vec<_> = commands.iter().map(is_known).collect();
        let commands = commands.into_iter().filter(is_known).collect();
        let (results, cost) = Box::pin(self.commit_all(allowance, actor, commands)).await;
        let mut results = results.into_iter();
        let result = |is_known| if is_known { results.next() } else { Some(Err(needs_upgrade())) };
        (known.into_iter().filter_map(result).collect(), cost)
    }

    async fn commit_all(
        &self,
        mut allowance: Allowance,
        actor: &Actor,
        commands: Vec<Command>,
    ) -> (Results, Cost) {
        let lanes: Vec<_> = commands.iter().map(|command| command.lane(self.lanes)).collect();
        let mut by_lane = BTreeMap::<u16, Vec<Command>>::new();
        for (lane, command) in lanes.iter().zip(commands) {
            by_lane.entry(*lane).or_default().push(command);
        }
        let calls = by_lane.into_iter().map(|(lane, commands)| {
            let (id, allowance) = (rand::random(), allowance.split_off(&commands));
            let commands =
                Submit { id, actor: actor.clone(), commands: commands.into(), allowance };
            async move { (lane, submit(&self.bus, lane, commands).await) }
        });
        let (mut outcomes, mut total) = (BTreeMap::new(), Cost::default());
        for (lane, (results, cost)) in join_all(calls).await {
            outcomes.insert(lane, results.into_iter());
            total += cost;
        }
        let next = |lane| outcomes.get_mut(lane)?.next();
        let results = lanes
            .iter()
            .map(next)
            .map(|outcome| outcome.unwrap_or_else(|| Err(unknown("the answer was incomplete"))));
        (results.collect(), total)
    }

    pub async fn commit_one(
        &self,
        actor: &Actor,
        command: impl Into<Command>,
    ) -> Result<Outcome, Error> {
        let mut outcomes = self.commit(actor, vec![command.into()]).await;
        outcomes.pop().unwrap_or_else(|| Err(unknown("the answer was incomplete")))
    }
}

async fn submit(bus: &Bus, lane: u16, submit: Submit) -> (Results, Cost) {
    let attempts = async {
        let (mut attempt, mut pause) = (FIRST_ATTEMPT, FIRST_PAUSE);
        loop {
            tokio::select! {
                biased;
                called = bus.call(lane, submit.clone(), attempt) => match called {
                    Ok(reply) => return reply,
                    Err(Unanswered::TimedOut) => attempt *= 2,
                    Err(_) => sleep(pause).await,
                },
                () = bus.owner_lost(Role::Delivery, lane) => attempt = ATTEMPT_AFTER_FAILOVER,
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    };
    match timeout(TIMEOUT, attempts)
        .await
        .unwrap_or_else(|_| Err("no node could store it in time".into()))
    {
        Ok((outcomes, cost)) => {
            (outcomes.into_iter().map(|outcome| outcome.map_err(Error::from)).collect(), cost)
        }
        Err(why) => (vec![Err(unknown(&why)); submit.commands.len()], Cost::default()),
    }
}

fn needs_upgrade() -> Error {
    ErrorCode::Unavailable.because(
        "this request is new, and an upgrade of the servers is not finished; nothing was stored, \
         so try again later",
    )
}

fn unknown(why: &str) -> Error {
    ErrorCode::Unavailable
        .because(format!("{why}; the outcome is unknown, so retry with the same key"))
}
