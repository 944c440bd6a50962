//! The notifications that have reached the service, and whether they are those that were owed.

use std::{
    collections::HashMap,
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use tokio::time::sleep;

use crate::wire::User;

/// Each arrival has its own time, so looking seldom costs no accuracy.
const WATCH_INTERVAL: Duration = Duration::from_millis(10);

pub type Arrival = (User, Instant);

/// They are in the order of their arrival.
#[derive(Clone, Default)]
pub struct Arrivals(Arc<Mutex<Vec<Arrival>>>);

impl Arrivals {
    pub fn record(&self, user: User) {
        self.0.lock().push((user, Instant::now()));
    }

    pub fn count_for(&self, users: &Range<u32>) -> usize {
        self.0.lock().iter().filter(|(User(user), _)| users.contains(user)).count()
    }

    /// Waits for one notification for each entry of `owed`, and fails on any other.
    pub async fn take(&self, owed: &[User], time_limit: Duration) -> Result<Vec<Arrival>> {
        let began = Instant::now();
        let is_coming = |arrived: &[Arrival]| {
            let latest = arrived.last().map_or(began, |(_, at)| *at);
            arrived.len() < owed.len() && latest.elapsed() < time_limit
        };
        while is_coming(&self.0.lock()) {
            sleep(WATCH_INTERVAL).await;
        }
        let arrived = std::mem::take(&mut *self.0.lock());
        check(owed, &arrived).map(|()| arrived)
    }
}

/// A repeat fails too, because the service never gives the server a reason to retry.
fn check(owed: &[User], arrived: &[Arrival]) -> Result<()> {
    let mut left = HashMap::<User, u32>::new();
    owed.iter().for_each(|user| *left.entry(*user).or_default() += 1);
    for (user, _) in arrived {
        let count = left.entry(*user).or_default();
        ensure!(*count > 0, "{user} got a notification that was not owed");
        *count -= 1;
    }
    if let Some((user, _)) = left.iter().find(|(_, count)| **count > 0) {
        bail!("{} of {} notifications came, and {user} lacks one", arrived.len(), owed.len());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_exactly_what_is_owed_passes() {
        let passes = async |arrived: &[u32]| {
            let arrivals = Arrivals::default();
            arrived.iter().for_each(|user| arrivals.record(User(*user)));
            arrivals.take(&[1, 1, 2].map(User), Duration::ZERO).await.is_ok()
        };
        assert!(passes(&[1, 2, 1]).await);
        for wrong in [&[1, 2][..], &[1, 2, 2], &[1, 1, 3], &[1, 1, 2, 2]] {
            assert!(!passes(wrong).await, "{wrong:?}");
        }
    }
}
