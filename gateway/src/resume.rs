//! Decides where a new connection's events start.

use std::sync::Arc;

use tidings_protocol::{Error, UserId, answer::Resumed, request::Hello};
use tidings_queries::{NodePosition, unavailable};
use tidings_schema::{Cursor, Dataset, GarbledCursor, IdParts};
use tidings_store::UnlessUnreadable;

use crate::acks::{Acks, DeviceCursor};

pub enum Start {
    After(Cursor),
    /// The user has acknowledged nothing, so everything still stored is replayed.
    Oldest,
    /// Like `Oldest`, but a restore may have discarded acknowledgements, so `reset` is sent first.
    OldestAfterRestore,
    /// Nothing is replayed, and the client gets `reset` with this reason.
    Reset(&'static str),
}

/// The reason for a reset when the cursor belongs to a history that has been discarded.
pub const REWOUND: &str = "rewound";
/// The reason for a reset when a row that the replay needs is damaged.
pub const UNREADABLE: &str = "unreadable";

/// The reason for a reset when history has been imported, which no event tells of.
pub const IMPORTED: &str = "imported";

/// The reason for a reset when the cursor is that of an earlier, erased user of the name.
const ERASED: &str = "erased";
/// An erasure ends at least ten seconds after its user's last connection. Half of that tells their
/// cursors from those of the name's next user, even on a gateway that is a little behind.
const ERASURE_MARGIN_MS: u64 = 5_000;

impl Start {
    /// An erasure removes its user's events, so no replay could tell a device to drop its cache.
    pub fn unless_erased_at(self, erased_at: u64) -> Self {
        match self {
            Self::After(cursor) if cursor.highest().unix_ms() + ERASURE_MARGIN_MS < erased_at => {
                Self::Reset(ERASED)
            }
            start => start,
        }
    }
}

pub struct Resumer {
    pub acks: Arc<Acks>,
    pub position: Arc<NodePosition>,
    pub dataset: Arc<Dataset>,
}

impl Resumer {
    pub async fn start(&self, user: &UserId, hello: &Hello) -> Result<(Start, Resumed), Error> {
        let given = hello.cursor.as_deref().map(parse).transpose()?;
        let saved = self.acks.saved(user).await.unless_unreadable().map_err(unavailable)?;
        if saved.is_none() && given.is_none() && hello.start.is_none() {
            return Ok((Start::Reset(UNREADABLE), Resumed::New));
        }
        let mut saved = saved.unwrap_or_default();
        self.acks.forget_oldest(user, hello.device.as_ref(), &mut saved).await;
        if hello.start.is_some() && given.is_none() {
            return Ok((
                Start::After(self.position.committed().await.map_err(unavailable)?),
                Resumed::Now,
            ));
        }
        let is_this_device =
            |saved: &&DeviceCursor| hello.device.is_some() && saved.device == hello.device;
        let if_valid = |saved: &DeviceCursor| (!saved.is_obsolete).then(|| saved.cursor.clone());
        let (cursor, resumed) = if given.is_some() {
            (given, Resumed::Cursor)
        } else if let Some(own) = saved.iter().find(is_this_device) {
            (if_valid(own), Resumed::Device)
        } else {
            let furthest = saved.iter().filter_map(if_valid).reduce(|mut all, one| {
                all.merge(&one);
                all
            });
            (furthest, Resumed::New)
        };
        let start = match cursor {
            Some(cursor) => {
                self.validate(cursor).await?.map_or(Start::Reset(REWOUND), Start::After)
            }
            None if !saved.is_empty() => Start::Reset(REWOUND),
            None if hello.device.is_some() && self.dataset.was_restored() => {
                Start::OldestAfterRestore
            }
            None => Start::Oldest,
        };
        Ok((start, resumed))
    }

    /// Translates a cursor to the current epoch. `None` if the data has never reached it.
    pub async fn validate(&self, cursor: Cursor) -> Result<Option<Cursor>, Error> {
        let Some(cursor) = self.dataset.honour(cursor) else { return Ok(None) };
        // The cursor may come from a gateway that is slightly ahead of this one.
        let is_reached = self.position.get().covers(&cursor)
            || self.position.committed().await.map_err(unavailable)?.covers(&cursor);
        Ok(is_reached.then_some(cursor))
    }

    /// Like [`Self::validate`], but without I/O. `None` may only mean that this node is behind.
    pub fn validate_locally(&self, cursor: Cursor) -> Option<Cursor> {
        self.dataset.honour(cursor).filter(|cursor| self.position.get().covers(cursor))
    }
}

pub fn parse(text: &str) -> Result<Cursor, Error> {
    text.parse().map_err(|cause: GarbledCursor| Error::bad_field("cursor", cause.to_string()))
}
