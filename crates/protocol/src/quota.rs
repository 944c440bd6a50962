//! Rate limits, as operators write them and clients see them.

use std::{
    fmt,
    num::{NonZeroU32, NonZeroU64},
    str::FromStr,
    time::Duration,
};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const HOUR: u32 = 3600;
const DAY: u32 = 24 * HOUR;
const SIZES: [(&str, u64); 4] =
    [("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];

/// What a quota counts: a kind of request, or a cost. Each has a bucket of its own per user.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Send,
    Connect,
    Read,
    Presence,
    Update,
    Create,
    Membership,
    React,
    Receipt,
    Typing,
    /// The bytes that a user causes to be stored.
    Storage,
    /// The people whom a user reaches for the first time.
    Reach,
    /// Invite codes that turn out to be wrong.
    Guess,
    Append,
    Signal,
    Report,
}

impl Action {
    pub const ALL: [Self; 16] = [
        Self::Send,
        Self::Connect,
        Self::Read,
        Self::Presence,
        Self::Update,
        Self::Create,
        Self::Membership,
        Self::React,
        Self::Receipt,
        Self::Typing,
        Self::Storage,
        Self::Reach,
        Self::Guess,
        Self::Append,
        Self::Signal,
        Self::Report,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Send => "send",
            Self::Connect => "connect",
            Self::Read => "read",
            Self::Presence => "presence",
            Self::Update => "update",
            Self::Create => "create",
            Self::Membership => "membership",
            Self::React => "react",
            Self::Receipt => "receipt",
            Self::Typing => "typing",
            Self::Storage => "storage",
            Self::Reach => "reach",
            Self::Guess => "guess",
            Self::Append => "append",
            Self::Signal => "signal",
            Self::Report => "report",
        }
    }

    pub const fn default_quota(self) -> Quota {
        match self {
            Self::Send => Quota::per_second(20, 100),
            Self::Connect => Quota::per_second(5, 100),
            Self::Read => Quota::per_second(50, 200),
            Self::Presence => Quota::per_second(10, 100),
            Self::Update => Quota::per_second(20, 200),
            Self::Create => Quota::per_second(1, 20),
            Self::Membership => Quota::per_second(5, 100),
            Self::React => Quota::per_second(10, 50),
            Self::Receipt => Quota::per_second(50, 200),
            Self::Typing => Quota::per_second(2, 20),
            // Files need a large burst, and a much larger one would let a user store over 2 GiB in a day.
            Self::Storage => Quota::per_day(1 << 30, 480 << 20),
            Self::Reach => Quota::per_day(5000, 10_000),
            Self::Guess => Quota::per_day(1440, 20),
            Self::Append => Quota::per_second(200, 1000),
            Self::Signal => Quota::per_second(20, 100),
            Self::Report => Quota::per_day(1440, 100),
        }
    }

    /// An amount of what this counts, exactly and as an operator would type it.
    pub fn amount_text(self, amount: u64) -> String {
        let is_whole = |(_, size): &(&str, u64)| amount > 0 && amount.is_multiple_of(*size);
        match SIZES.into_iter().find(is_whole).filter(|_| self == Self::Storage) {
            Some((unit, size)) => format!("{}{unit}", amount / size),
            None => amount.to_string(),
        }
    }

    pub fn rate_text(self, rate: Rate) -> String {
        format!("{}/{}", self.amount_text(rate.count()), rate.unit())
    }
}

impl FromStr for Action {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found =
            Self::ALL.into_iter().find(|action| action.as_str().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| format!("expected one of {}", Self::ALL.map(Self::as_str).join(", ")))
    }
}

/// A token bucket: `burst` requests, bytes or people at once, refilled at `rate`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Quota {
    pub rate: Rate,
    pub burst: NonZeroU32,
}

impl Quota {
    /// Zero counts as one.
    pub const fn per_second(count: u32, burst: u32) -> Self {
        Self { rate: Rate::new(count as u64, 1), burst: at_least_one(burst) }
    }

    /// Zero counts as one.
    pub const fn per_day(count: u64, burst: u32) -> Self {
        Self { rate: Rate::new(count, DAY), burst: at_least_one(burst) }
    }

    /// An equal share, though never less than one a day and one at once.
    pub fn divided_by(self, shares: u32) -> Self {
        let shares = shares.max(1);
        let daily = self.rate.count().saturating_mul((DAY / self.rate.seconds).into());
        Self::per_day(daily / u64::from(shares), self.burst.get() / shares)
    }

    /// The nearest quota that every client can parse: `hello` has always promised a rate of 32 bits
    /// per second, minute or hour.
    pub fn for_clients(self) -> Self {
        let Rate { count, seconds } = self.rate;
        let (count, seconds) =
            if seconds == DAY { (count.get() / 24, HOUR) } else { (count.get(), seconds) };
        Self { rate: Rate::new(count.min(u32::MAX.into()), seconds), ..self }
    }

    /// Reads a burst such as `100` or `256MiB`.
    pub fn parse_burst(text: &str) -> Result<NonZeroU32, String> {
        parse_amount(text).and_then(|amount| amount.try_into().ok()).ok_or_else(|| {
            "expected a whole number above zero, such as 100, or a size below 4GiB, such as 256MiB".into()
        })
    }
}

/// Reads a number such as `100` or `256MiB`.
pub fn parse_amount(text: &str) -> Option<NonZeroU64> {
    let text = text.trim();
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let size = match &text[number.len()..] {
        "" => 1,
        unit => SIZES.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(unit))?.1,
    };
    NonZeroU64::new(number.trim().parse::<u64>().ok()?.checked_mul(size)?)
}

const fn at_least_one(number: u32) -> NonZeroU32 {
    NonZeroU32::MIN.saturating_add(number.saturating_sub(1))
}

/// Written `20/s`, `30/m`, `100/h` or `5000/d`. The number may be typed as a size, as in `1GiB/d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    count: NonZeroU64,
    seconds: u32,
}

impl Rate {
    const fn new(count: u64, seconds: u32) -> Self {
        Self { count: NonZeroU64::MIN.saturating_add(count.saturating_sub(1)), seconds }
    }

    /// The tokens that the bucket gains in each [`period`](Self::period).
    pub fn count(self) -> u64 {
        self.count.get()
    }

    pub fn period(self) -> Duration {
        Duration::from_secs(self.seconds.into())
    }

    /// The time that the bucket takes to refill by one request.
    pub fn interval(self) -> Duration {
        Duration::from_nanos((self.period().as_nanos() as u64 / self.count).max(1))
    }

    /// The time that the bucket takes to refill by this many tokens, rounded up, and at most a century.
    pub fn time_for(self, tokens: u64) -> Duration {
        const CENTURY_NANOS: u128 = 36_500 * DAY as u128 * 1_000_000_000;
        let nanos = (u128::from(tokens) * self.period().as_nanos()).div_ceil(self.count().into());
        Duration::from_nanos(nanos.min(CENTURY_NANOS) as u64)
    }

    fn unit(self) -> &'static str {
        match self.seconds {
            1 => "s",
            60 => "m",
            HOUR => "h",
            _ => "d",
        }
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = || {
            "expected a whole number above zero and a unit, such as 20/s, 30/m, 100/h or 1GiB/d"
                .to_owned()
        };
        let (count, unit) = text.split_once('/').ok_or_else(expected)?;
        let seconds = match unit.trim().to_ascii_lowercase().as_str() {
            "s" | "sec" | "second" => 1,
            "m" | "min" | "minute" => 60,
            "h" | "hour" => HOUR,
            "d" | "day" => DAY,
            _ => return Err(expected()),
        };
        Ok(Self { count: parse_amount(count).ok_or_else(expected)?, seconds })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.count, self.unit())
    }
}

impl Serialize for Rate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Rate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::names::parse_str(deserializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_are_read_as_people_type_them() {
        for (typed, written, interval_ms) in
            [("20/s", "20/s", 50), (" 30 / MIN ", "30/m", 2000), ("1/h", "1/h", 3_600_000)]
        {
            let rate: Rate = typed.parse().unwrap();
            assert_eq!(
                (rate.to_string().as_str(), rate.interval().as_millis()),
                (written, interval_ms)
            );
        }
        for bad in ["20", "0/s", "-1/s", "1.5/s", "5/week", "", "1GB/d", "MiB/d", "99999999TiB/d"] {
            assert!(bad.parse::<Rate>().unwrap_err().contains("20/s"), "{bad}");
        }
    }

    #[test]
    fn sizes_are_shown_as_they_are_typed() {
        for typed in ["1GiB/d", "1536MiB/h", "2TiB/d", "1000/s"] {
            assert_eq!(Action::Storage.rate_text(typed.parse().unwrap()), typed);
        }
        assert_eq!(Action::Reach.rate_text("1 kib/day".parse().unwrap()), "1024/d");
        assert_eq!(Quota::parse_burst("256MiB").unwrap().get(), 256 << 20);
        assert!(Quota::parse_burst("4GiB").unwrap_err().contains("below 4GiB"));
    }

    #[test]
    fn clients_get_a_rate_in_the_form_of_the_first_release() {
        for (set, shown) in
            [("20/s", "20/s"), ("5000/d", "208/h"), ("1/d", "1/h"), ("1TiB/s", "4294967295/s")]
        {
            let quota = Quota { rate: set.parse().unwrap(), burst: NonZeroU32::MIN };
            assert_eq!(quota.for_clients().rate.to_string(), shown);
        }
    }
}
