//! Charges requests and their cost to users' quotas, and counts both the cost and the refusals.

use std::sync::Arc;

use prometheus_client::{metrics::counter::Counter, registry::Registry};
use tidings_bus::messages::{
    limiter::{Debt, Limiter, Needs, Reserve, Room, Take},
    node::Board,
};
use tidings_delivery::command::{Allowance, Command, Cost, Outcome, assumed_bytes, most_reach};
use tidings_protocol::{Action, Error, ErrorCode, UserId};

use crate::counters::Counters;

/// What a file must leave of the `storage` quota.
const SPARE_BYTES: u32 = 4 << 20;

type OnCount = Box<dyn Fn(Board, &UserId, u32) + Send + Sync>;

pub struct QuotaMeter {
    limiter: Arc<dyn Limiter>,
    throttled: Counters,
    charged_bytes: Counter,
    reached: Counter,
    on_count: OnCount,
}

impl QuotaMeter {
    /// `on_count` is called with a user's refused requests, stored bytes or people reached.
    pub fn new(
        limiter: Arc<dyn Limiter>,
        on_count: impl Fn(Board, &UserId, u32) + Send + Sync + 'static,
        registry: &mut Registry,
    ) -> Self {
        let throttled = Counters::new("action", Action::ALL.map(Action::as_str));
        throttled.register(
            registry,
            "throttled",
            "Requests that a user's quota refused, by action",
        );
        let (charged_bytes, reached) = (Counter::default(), Counter::default());
        registry.register(
            "charged_bytes",
            "Bytes charged to users' storage quotas",
            charged_bytes.clone(),
        );
        registry.register(
            "reached",
            "People whom a user reached for the first time",
            reached.clone(),
        );
        Self { limiter, throttled, charged_bytes, reached, on_count: Box::new(on_count) }
    }

    pub fn limiter(&self) -> &dyn Limiter {
        &*self.limiter
    }

    /// Charges one request that stores nothing.
    pub async fn charge(&self, user: &UserId, action: Action) -> Result<(), Error> {
        self.charge_as(user, action, 1).await
    }

    /// Charges a costly request as `count`, or as many as are left. It needs one.
    pub(crate) async fn charge_as(
        &self,
        user: &UserId,
        action: Action,
        count: u32,
    ) -> Result<(), Error> {
        let grant = self.limiter.take(Take::requests(user, action, count)).await;
        if grant.count > 0 {
            return Ok(());
        }
        self.count_refusal(user, action);
        Err(Error::rate_limited(grant.retry_after))
    }

    /// Refuses if the quota is used up, and charges nothing.
    pub(crate) async fn check_left(&self, user: &UserId, action: Action) -> Result<(), Error> {
        if self.limiter.left(user, action).await > 0 {
            return Ok(());
        }
        self.count_refusal(user, action);
        Err(Error::used_up(action, self.limiter.time_to_refill(user, action, 1)))
    }

    /// Charges `storage` for bytes that are yet to come. A debt would stop the very message that they
    /// are for, so this refuses unless some of the quota stays.
    pub(crate) async fn reserve(&self, user: &UserId, bytes: u64) -> Result<(), Error> {
        let burst = self.limiter.quota(user, Action::Storage).burst.get();
        let spare = SPARE_BYTES.min(burst / 16);
        let Some(bytes) = u32::try_from(bytes).ok().filter(|bytes| *bytes <= burst - spare) else {
            let burst = Action::Storage.amount_text(burst.into());
            let why = format!("this file does not fit the `storage` quota, whose burst is {burst}");
            return Err(ErrorCode::LimitReached.because(why).at("size"));
        };
        let reserve = Reserve { user: user.clone(), bytes: bytes.into(), spare };
        let lacking = self.limiter.reserve(reserve).await;
        if lacking > 0 {
            self.count_refusal(user, Action::Storage);
            let wait = self.limiter.time_to_refill(user, Action::Storage, lacking);
            let message = "the `storage` quota has no room for this file yet".into();
            return Err(Error { message, ..Error::rate_limited(wait) }.at("size"));
        }
        self.charged_bytes.inc_by(bytes.into());
        (self.on_count)(Board::Storage, user, bytes);
        Ok(())
    }

    /// Charges as many of the commands as the quotas allow, and takes the others out.
    pub(crate) async fn admit<'a>(
        &'a self,
        user: &'a UserId,
        action: Action,
        commands: &mut Vec<Command>,
    ) -> Bill<'a> {
        let overdrawing = commands.iter().filter(|command| !command.adds_content()).count() as u32;
        let needs = Needs { overdrawing, reach: most_reach(commands) };
        let take =
            Take { needs: Some(needs), ..Take::requests(user, action, commands.len() as u32) };
        let grant = self.limiter.take(take).await;
        let (room, mut refusals, mut admitted) = (grant.room, Vec::new(), 0);
        commands.retain(|command| {
            let wait = if command.adds_content() { room.content_wait } else { room.overdraft_wait };
            let (quota, refusal) = if !wait.is_zero() {
                (Action::Storage, Error::used_up(Action::Storage, wait))
            } else if admitted == grant.count as usize {
                (action, Error::rate_limited(grant.retry_after))
            } else {
                admitted += 1;
                return true;
            };
            self.count_refusal(user, quota);
            refusals.push((admitted + refusals.len(), refusal));
            false
        });
        let allowance = if room.reach_held == needs.reach {
            Allowance::UNLIMITED
        } else {
            let burst = self.limiter.quota(user, Action::Reach).burst.get();
            Allowance { people: room.reach_held, burst }
        };
        let cost =
            Cost { bytes: assumed_bytes(commands), reach: room.reach_held, refused_reach: 0 };
        Bill { meter: self, user, room, refusals, allowance, cost }
    }

    fn count_refusal(&self, user: &UserId, action: Action) {
        self.throttled.add(action.as_str(), 1);
        (self.on_count)(Board::Throttled, user, 1);
    }
}

/// The cost of commands that are on their way. It is charged on drop.
pub(crate) struct Bill<'a> {
    meter: &'a QuotaMeter,
    user: &'a UserId,
    room: Room,
    /// The commands that were not admitted, by position.
    refusals: Vec<(usize, Error)>,
    pub allowance: Allowance,
    /// A high estimate until the lanes answer. A connection that is closed meanwhile never hears
    /// them, and provoking that must not make its commands free.
    cost: Cost,
}

impl Bill<'_> {
    /// Charges the true cost, and adds the refusals to the outcomes of the admitted commands.
    pub fn settle(mut self, cost: Cost, outcomes: &mut Vec<Result<Outcome, Error>>) {
        self.cost = cost;
        for refusal in outcomes.iter_mut().filter_map(|outcome| outcome.as_mut().err()) {
            if refusal.code == ErrorCode::RateLimited && refusal.retry_after_ms.is_none() {
                let wanted = i64::from(cost.reach) + i64::from(cost.refused_reach.max(1));
                let lacking = wanted.saturating_sub(self.room.reach_left).try_into().unwrap_or(0);
                let wait = self.meter.limiter.time_to_refill(self.user, Action::Reach, lacking);
                *refusal = Error::used_up(Action::Reach, wait);
                self.meter.count_refusal(self.user, Action::Reach);
            }
        }
        for (position, refusal) in self.refusals.drain(..) {
            outcomes.insert(position.min(outcomes.len()), Err(refusal));
        }
    }
}

impl Drop for Bill<'_> {
    fn drop(&mut self) {
        let (meter, Cost { bytes, reach, .. }) = (self.meter, self.cost);
        let beyond_held = i64::from(reach) - i64::from(self.room.reach_held);
        meter.limiter.owe(self.user, Debt { bytes, reach: beyond_held });
        if bytes > 0 {
            meter.charged_bytes.inc_by(bytes);
            (meter.on_count)(Board::Storage, self.user, bytes.try_into().unwrap_or(u32::MAX));
        }
        if reach > 0 {
            meter.reached.inc_by(reach.into());
            (meter.on_count)(Board::Reach, self.user, reach);
        }
    }
}
