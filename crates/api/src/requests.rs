//! The requests that need only an actor, whether they came from a client or from the backend.

use std::{sync::Arc, time::Instant};

use prometheus_client::{
    metrics::histogram::{Histogram, exponential_buckets},
    registry::Registry,
};
use tidings_bus::Bus;
use tidings_delivery::command::{
    self, Actor, Allowance, Command, Cost, DIRECT_START, LaneClient, Outcome, Plan, Requester,
};
use tidings_idgen::Clock;
use tidings_protocol::{
    Action, Error,
    frame::encode,
    request::{ConversationWatch, Request},
};
use tidings_queries::Queries;
use tidings_store::Store;

use crate::{
    deny::DenyList,
    hook::{BeforeSend, Hook},
    own_messages,
    quotas::QuotaMeter,
    typing,
    watch::{self, AllowedWatch},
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

    /// Commits as many of the commands as the quotas allow, and charges them. Each gets an answer.
    pub async fn commit(
        &self,
        actor: &Actor,
        action: Action,
        mut commands: Vec<Command>,
    ) -> Vec<Answer> {
        self.store.pacer().note_live_traffic();
        let began = Instant::now();
        let bill = match &actor.user {
            Some(user) => Some(self.quotas.admit(user, action, &mut commands).await),
            None => None,
        };
        let allowance = bill.as_ref().map_or(Allowance::UNLIMITED, |bill| bill.allowance);
        let hook =
            self.hook.as_ref().filter(|hook| !actor.is_backend && hook.asks_about_any(&commands));
        let (mut outcomes, cost) = match hook.zip(actor.user.as_ref()) {
            Some((hook, user)) => {
                self.commit_screened(allowance, actor, hook.screen(user, commands).await).await
            }
            None if commands.iter().any(own_messages::is_needed) => {
                self.commit_screened(allowance, actor, commands.into_iter().map(Ok).collect()).await
            }
            None => self.lanes.commit_within(allowance, actor, commands).await,
        };
        if !outcomes.is_empty() {
            self.request_seconds.observe(began.elapsed().as_secs_f64());
        }
        if let Some(bill) = bill {
            bill.settle(cost, &mut outcomes);
        }
        outcomes.into_iter().map(|outcome| outcome.map(command::answer)).collect()
    }

    /// Commits the commands that the hook let through, and keeps its refusals in their places.
    async fn commit_screened(
        &self,
        allowance: Allowance,
        actor: &Actor,
        mut screened: Vec<Result<Command, Error>>,
    ) -> (Vec<Result<Outcome, Error>>, Cost) {
        own_messages::fill_in_all(&self.store, &self.quotas, actor, &mut screened).await;
        let passed = screened.iter().flatten().cloned().collect();
        let (outcomes, cost) = self.lanes.commit_within(allowance, actor, passed).await;
        let mut outcomes = outcomes.into_iter();
        let in_place = screened
            .into_iter()
            .filter_map(|one| one.map_or_else(|refusal| Some(Err(refusal)), |_| outcomes.next()));
        (in_place.collect(), cost)
    }

    /// Charges a watch as a read, and checks it as one. The connection's gateway then keeps it.
    pub async fn allow_watch(
        &self,
        actor: &Actor,
        request: ConversationWatch,
    ) -> Result<AllowedWatch, Error> {
        self.store.pacer().note_live_traffic();
        self.quotas.charge(actor.person()?, Action::Read).await?;
        watch::check(&self.store, &self.deny, actor, request).await
    }

    /// Charges and answers a request that stores nothing.
    pub async fn query(&self, actor: &Actor, mut request: Request) -> Answer {
        let Self { store, bus, deny, .. } = self;
        store.pacer().note_live_traffic();
        if let Some(user) = &actor.user {
            let action =
                if let Request::Typing(_) = request { Action::Typing } else { Action::Read };
            self.quotas.charge(user, action).await?;
        }
        deny.restrict(actor, &mut request);
        deny.check_read(store, actor, &request).await?;
        match request {
            Request::Typing(one) => {
                Ok(encode(&typing::broadcast(store, bus, deny, actor, one).await?))
            }
            read => self.queries.answer(actor, read).await,
        }
    }
}
