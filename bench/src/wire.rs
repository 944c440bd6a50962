//! Users, and the frames of Tidings for workloads that make few of them.

use std::fmt;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use tidings_protocol::UserId;

/// A user and their one connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct User(pub u32);

impl User {
    pub fn id(self) -> Result<UserId> {
        self.to_string().parse().map_err(anyhow::Error::msg)
    }

    pub fn of(id: &UserId) -> Result<Self> {
        let number = id.strip_prefix("user-").and_then(|number| number.parse().ok());
        number.map(Self).with_context(|| format!("{id:?} is not one of the benchmark's users"))
    }
}

impl fmt::Display for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("user-")?;
        self.0.fmt(f)
    }
}

#[derive(Deserialize)]
pub struct Frame<'a> {
    pub r#type: &'a str,
    pub r#ref: Option<u64>,
    pub cursor: Option<&'a str>,
}

impl<'a> Frame<'a> {
    /// No workload expects `error` or `reset`, so they fail here.
    pub fn parse(text: &'a [u8]) -> Result<Self> {
        let frame: Self = serde_json::from_slice(text).context("received an unreadable frame")?;
        if matches!(frame.r#type, "error" | "reset") {
            bail!("received {}", String::from_utf8_lossy(text));
        }
        Ok(frame)
    }
}
