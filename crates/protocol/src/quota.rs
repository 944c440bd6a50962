//! Rate limits, as operators write them and clients see them.

use std::{fmt, num::NonZeroU32, str::FromStr, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The kinds of request. Each has a bucket of its own per user.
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
}

impl Action {
    pub const ALL: [Self; 10] = [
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
        }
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

/// A token bucket: `burst` requests at once, refilled at `rate`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Quota {
    pub rate: Rate,
    pub burst: NonZeroU32,
}

impl Quota {
    /// Zero counts as one.
    pub const fn per_second(count: u32, burst: u32) -> Self {
        Self { rate: Rate { count: at_least_one(count), seconds: 1 }, burst: at_least_one(burst) }
    }

    /// An equal share, though never less than one request an hour and one at once.
    pub fn divided_by(self, shares: u32) -> Self {
        let shares = shares.max(1);
        let hourly = u64::from(self.rate.count.get()) * u64::from(3600 / self.rate.seconds)
            / u64::from(shares);
        let rate =
            Rate { count: at_least_one(hourly.try_into().unwrap_or(u32::MAX)), seconds: 3600 };
        Self { rate, burst: at_least_one(self.burst.get() / shares) }
    }
}

const fn at_least_one(number: u32) -> NonZeroU32 {
    NonZeroU32::MIN.saturating_add(number.saturating_sub(1))
}

/// Written `20/s`, `30/m` or `100/h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    count: NonZeroU32,
    seconds: u32,
}

impl Rate {
    /// The time that the bucket takes to refill by one request.
    pub fn interval(self) -> Duration {
        (Duration::from_secs(self.seconds.into()) / self.count.get()).max(Duration::from_nanos(1))
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = || {
            "expected a whole number above zero and a unit, such as 20/s, 30/m or 100/h".to_owned()
        };
        let (count, unit) = text.split_once('/').ok_or_else(expected)?;
        let seconds = match unit.trim().to_ascii_lowercase().as_str() {
            "s" | "sec" | "second" => 1,
            "m" | "min" | "minute" => 60,
            "h" | "hour" => 3600,
            _ => return Err(expected()),
        };
        Ok(Self { count: count.trim().parse().map_err(|_| expected())?, seconds })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = match self.seconds {
            1 => "s",
            60 => "m",
            _ => "h",
        };
        write!(f, "{}/{unit}", self.count)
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
        for bad in ["20", "0/s", "-1/s", "1.5/s", "5/week", ""] {
            assert!(bad.parse::<Rate>().unwrap_err().contains("20/s"), "{bad}");
        }
    }
}
