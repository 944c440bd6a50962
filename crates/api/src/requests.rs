//! The requests that need only an actor, whether they came from a client or from the backend.

use std::{sync::Arc, time::Instant};

use prometheus_client::{
    metrics::histogram::{Histogram, exponential_buckets},
    registry::Registry,
};
use tidings_bus::Bus;
use tidings_delivery::command::{
    self, Actor, Command, DIRECT_START, LaneClient, Outcome, Plan, Requester,
};
use tidings_idgen::Clock;
use tidings_protocol::{Action, Error, frame::encode, request::Request};
use tidings_queries::Queries;
use tidings_store::Store;

use crate::{
    deny::DenyList,
    hook::{BeforeSend, Hook},
    quotas::QuotaMeter,
    typing,
};

/// The fields of an `ok` as a JSON object, or the error.
pub type Answer = Result<String, Error>;

/// What an [`Api`] is built from.
pub struct Parts {
    pub bus: Bus,
    pub store: Store,
    pub clock: Clock,
    pub lanes: LaneClient,
    pub queries: Arc<Queries>,
    pub quotas: QuotaMeter,
    pub deny: DenyList,
    pub before_send: Option<BeforeSend>,
}

pub struct Api {
    bus: Bus,
    store: Store,
    lanes: LaneClient,
    queries: Arc<Queries>,
    quotas: QuotaMeter,
    deny: DenyList,
    hook: Option<Arc<Hook>>,
    request_seconds: Histogram,
}

impl Api {
    pub fn new(parts: Parts, registry: &mut Registry) -> Self {
        let Parts { bus, store, clock, lanes, queries, quotas, deny, before_send } = parts;
        let request_seconds = Histogram::new(exponential_buckets(0.000_25, 2.0, 16));
        let help = "Time to answer a connection's batch of requests that store something";
        registry.register("request_seconds", help, request_seconds.clone());
        let hook = Hook::new(before_send, &store, &deny, clock, registry);
        Self { bus, store, lanes, queries, quotas, deny, hook, request_seconds }
    }

    pub fn quotas(&self) -> &QuotaMeter {
        &self.quotas
    }

    pub fn deny_list(&self) -> &DenyList {
        &self.deny
    }

    /// Validates a request without any I/O, and turns it into a command if it stores something.
    /// `erased_at` is when an earlier user with the actor's name was erased, or zero.
    pub fn plan(&self, actor: &Actor, erased_at: u64, request: Request) -> Result<Plan, Error> {
        self.deny.check(actor, &request)?;
        let may_start_direct = self.deny.allows(actor, DIRECT_START);
        command::plan(&Requester { actor, erased_at, may_start_direct }, request)
    }

    /// Charges the commands to one quota, and commits as many as it allows. Each gets an answer.
    pub async fn commit(
        &self,
        actor: &Actor,
        action: Action,
        mut commands: Vec<Command>,
    ) -> Vec<Answer> {
        let (asked, mut retry_after, began) = (commands.len(), Default::default(), Instant::now());
        if let Some(user) = &actor.user {
            let grant = self.quotas.take(user, action, asked as u32).await;
            commands.truncate(grant.count as usize);
            retry_after = grant.retry_after;
        }
        let hook =
            self.hook.as_ref().filter(|hook| !actor.is_backend && hook.asks_about_any(&commands));
        let outcomes = match hook.zip(actor.user.as_ref()) {
            Some((hook, user)) => {
                self.commit_screened(actor, hook.screen(user, commands).await).await
            }
            None => self.lanes.commit(actor, commands).await,
        };
        if !outcomes.is_empty() {
            self.request_seconds.observe(began.elapsed().as_secs_f64());
        }
        let mut answers: Vec<_> =
            outcomes.into_iter().map(|outcome| outcome.map(command::answer)).collect();
        answers.resize_with(asked, || Err(Error::rate_limited(retry_after)));
        answers
    }

    /// Commits the commands that the hook let through, and keeps its refusals in their places.
    async fn commit_screened(
        &self,
        actor: &Actor,
        screened: Vec<Result<Command, Error>>,
    ) -> Vec<Result<Outcome, Error>> {
        let passed = screened.iter().flatten().cloned().collect();
        let mut outcomes = self.lanes.commit(actor, passed).await.into_iter();
        screened
            .into_iter()
            .filter_map(|one| one.map_or_else(|refusal| Some(Err(refusal)), |_| outcomes.next()))
            .collect()
    }

    /// Charges and answers a request that stores nothing.
    pub async fn query(&self, actor: &Actor, request: Request) -> Answer {
        let Self { store, bus, deny, .. } = self;
        if let Some(user) = &actor.user {
            let action =
                if let Request::Typing(_) = request { Action::Typing } else { Action::Read };
            self.quotas.charge(user, action).await?;
        }
        deny.check_read(store, actor, &request).await?;
        match request {
            Request::Typing(one) => {
                Ok(encode(&typing::broadcast(store, bus, deny, actor, one).await?))
            }
            read => self.queries.answer(actor, read).await,
        }
    }
}
