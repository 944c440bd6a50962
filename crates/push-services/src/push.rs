//! One notification on its way to one device.

use std::time::Duration;

use tidings_protocol::push::Notification;
use tidings_schema::{notification_queue::Priority, push::Address};

use crate::Vapid;

/// FCM refuses a longer time to live, and no service keeps a notification for much longer.
const LONGEST_TTL: Duration = Duration::from_secs(28 * 86_400);

#[derive(Clone, Copy)]
pub struct Push<'a> {
    pub address: &'a Address,
    pub notification: &'a Notification,
    pub vapid: &'a Vapid,
    /// How long the service keeps it for a device that is offline.
    pub ttl: Duration,
    /// Each priority has connections of its own.
    pub priority: Priority,
    pub now_ms: u64,
}

impl Push<'_> {
    pub(crate) fn ttl_seconds(&self) -> u64 {
        self.ttl.min(LONGEST_TTL).as_secs()
    }
}
