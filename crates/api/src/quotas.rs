//! Charges requests to users' quotas, and counts the refusals.

use std::sync::Arc;

use prometheus_client::registry::Registry;
use tidings_bus::messages::limiter::{Grant, Limiter, Take};
use tidings_protocol::{Action, Error, UserId};

use crate::counters::Counters;

type OnThrottled = Box<dyn Fn(&UserId, u32) + Send + Sync>;

pub struct QuotaMeter {
    limiter: Arc<dyn Limiter>,
    throttled: Counters,
    on_throttled: OnThrottled,
}

impl QuotaMeter {
    /// `on_throttled` is called with a user and the number of their requests that were refused.
    pub fn new(
        limiter: Arc<dyn Limiter>,
        on_throttled: impl Fn(&UserId, u32) + Send + Sync + 'static,
        registry: &mut Registry,
    ) -> Self {
        let throttled = Counters::new("action", Action::ALL.map(Action::as_str));
        throttled.register(
            registry,
            "throttled",
            "Requests that a user's quota refused, by action",
        );
        Self { limiter, throttled, on_throttled: Box::new(on_throttled) }
    }

    pub fn limiter(&self) -> &dyn Limiter {
        &*self.limiter
    }

    /// Charges one request.
    pub async fn charge(&self, user: &UserId, action: Action) -> Result<(), Error> {
        let grant = self.take(user, action, 1).await;
        if grant.count == 1 { Ok(()) } else { Err(Error::rate_limited(grant.retry_after)) }
    }

    /// Charges as many of `count` requests as the quota allows.
    pub(crate) async fn take(&self, user: &UserId, action: Action, count: u32) -> Grant {
        let grant = self.limiter.take(Take { user: user.clone(), action, count }).await;
        if let refused @ 1.. = count.saturating_sub(grant.count) {
            self.throttled.add(action.as_str(), refused.into());
            (self.on_throttled)(user, refused);
        }
        grant
    }
}
