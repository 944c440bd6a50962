//! A token bucket for a cost that is known only afterwards, so that it can go into debt. governor's
//! buckets can neither do that nor take tokens back.

use std::time::Duration;

use tidings_protocol::Quota;

pub struct Balance {
    quota: Quota,
    /// What is missing from a full bucket at `at`, in tokens times the nanoseconds of the rate's
    /// period. In that unit a refill is a whole number, so nothing is lost to rounding.
    missing: u128,
    at: Duration,
}

impl Balance {
    pub fn full(quota: Quota) -> Self {
        Self { quota, missing: 0, at: Duration::ZERO }
    }

    /// A negative amount gives tokens back. A changed quota starts with a full bucket.
    pub fn spend(&mut self, amount: i64, quota: Quota, now: Duration) {
        let missing = if self.quota == quota { self.missing_at(now) } else { 0 };
        let spent = i128::from(amount) * quota.rate.period().as_nanos() as i128;
        *self = Self { quota, missing: missing.saturating_add_signed(spent), at: now };
    }

    /// Negative in debt.
    pub fn left(&self, quota: Quota, now: Duration) -> i64 {
        let missing = if self.quota == quota { self.missing_at(now) } else { 0 };
        let tokens = missing.div_ceil(quota.rate.period().as_nanos());
        i64::from(quota.burst.get()) - i64::try_from(tokens).unwrap_or(i64::MAX)
    }

    pub fn is_full(&self, now: Duration) -> bool {
        self.missing_at(now) == 0
    }

    fn missing_at(&self, now: Duration) -> u128 {
        let elapsed = now.saturating_sub(self.at).as_nanos();
        self.missing.saturating_sub(elapsed.saturating_mul(self.quota.rate.count().into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_debt_is_repaid_at_the_rate_and_a_refund_never_overfills() {
        let quota = Quota::per_day(7, 10);
        let (mut balance, day) = (Balance::full(quota), quota.rate.period());
        (0..17).for_each(|_| balance.spend(1, quota, day));
        let times = [day, 2 * day - Duration::from_nanos(1), 2 * day, 9 * day];
        assert_eq!(times.map(|now| balance.left(quota, now)), [-7, -1, 0, 10]);
        assert_eq!(balance.left(Quota::per_day(7, 11), day), 11);
        balance.spend(-99, quota, day);
        balance.spend(1, quota, day);
        assert_eq!(balance.left(quota, day), 9);
    }

    #[test]
    fn extreme_amounts_do_not_overflow() {
        let quota = Quota::per_day(u64::MAX, u32::MAX);
        let mut balance = Balance::full(quota);
        (0..3).for_each(|_| balance.spend(i64::MAX, quota, Duration::ZERO));
        assert!(balance.left(quota, Duration::ZERO) < 0 && balance.is_full(Duration::MAX));
        balance.spend(i64::MIN, quota, Duration::MAX);
    }
}
