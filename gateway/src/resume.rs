//! Where a new connection's events start.

use tidings_protocol::{Error, UserId, answer::Resumed, request::Hello};
use tidings_schema::{Cursor, GarbledCursor};
use tidings_store::UnlessUnreadable;

use crate::{
    Gateway,
    acks::{self, Saved},
    unavailable,
};

pub enum Start {
    After(Cursor),
    /// The user has acknowledged nothing, so nothing is owed but what is still there.
    Oldest,
    /// The same, but the user's acknowledgements may have gone back with the data. `reset` comes first.
    OldestAfterRestore,
    /// Nothing is replayed, for this reason.
    Reset(&'static str),
}

/// The cursor is of a history that this data does not continue.
pub const REWOUND: &str = "rewound";
/// Something that the replay needs is damaged.
pub const UNREADABLE: &str = "unreadable";

pub async fn start(
    gateway: &Gateway,
    user: &UserId,
    hello: &Hello,
) -> Result<(Start, Resumed), Error> {
    let given = hello.cursor.as_deref().map(parse).transpose()?;
    let saved = acks::saved(gateway, user).await.unless_unreadable().map_err(unavailable)?;
    if saved.is_none() && given.is_none() && hello.start.is_none() {
        return Ok((Start::Reset(UNREADABLE), Resumed::New));
    }
    let mut saved = saved.unwrap_or_default();
    acks::forget_oldest(gateway, user, hello.device.as_ref(), &mut saved).await;
    if hello.start.is_some() && given.is_none() {
        return Ok((Start::After(gateway.committed().await.map_err(unavailable)?), Resumed::Now));
    }
    let is_this_device = |saved: &&Saved| hello.device.is_some() && saved.device == hello.device;
    let honoured = |saved: &Saved| (!saved.is_void).then(|| saved.cursor.clone());
    let (cursor, resumed) = if given.is_some() {
        (given, Resumed::Cursor)
    } else if let Some(own) = saved.iter().find(is_this_device) {
        (honoured(own), Resumed::Device)
    } else {
        let furthest = saved.iter().filter_map(honoured).reduce(|mut all, one| {
            all.merge(&one);
            all
        });
        (furthest, Resumed::New)
    };
    let start = match cursor {
        Some(cursor) => honour(gateway, cursor).await?.map_or(Start::Reset(REWOUND), Start::After),
        None if !saved.is_empty() => Start::Reset(REWOUND),
        None if hello.device.is_some() && gateway.dataset.was_restored() => {
            Start::OldestAfterRestore
        }
        None => Start::Oldest,
    };
    Ok((start, resumed))
}

pub fn parse(text: &str) -> Result<Cursor, Error> {
    text.parse().map_err(|cause: GarbledCursor| Error::bad_field("cursor", cause.to_string()))
}

/// The same place in the current epoch, if the data has been there.
pub async fn honour(gateway: &Gateway, cursor: Cursor) -> Result<Option<Cursor>, Error> {
    let Some(cursor) = gateway.dataset.honour(cursor) else { return Ok(None) };
    // It may come from a gateway that has heard of a commit a moment before this one.
    let is_reached = gateway.hub.position().covers(&cursor)
        || gateway.committed().await.map_err(unavailable)?.covers(&cursor);
    Ok(is_reached.then_some(cursor))
}
