//! Where a new connection's events start.

use tidings_protocol::{Error, UserId, answer::Resumed, request::Hello};
use tidings_schema::{Cursor, GarbledCursor, record::SavedCursor};

use crate::{Gateway, acks, unavailable};

pub enum Start {
    After(Cursor),
    /// The user has acknowledged nothing, so nothing is owed but what is still there.
    Oldest,
    /// The cursor is of a history that this data does not continue.
    Rewound,
}

pub async fn start(
    gateway: &Gateway,
    user: &UserId,
    hello: &Hello,
) -> Result<(Start, Resumed), Error> {
    let given = hello.cursor.as_deref().map(parse).transpose()?;
    // Read even when it is not needed, since reading is what keeps a user's devices within their limit.
    let saved = acks::saved(gateway, user, hello.device.as_ref()).await.map_err(unavailable)?;
    if hello.start.is_some() && given.is_none() {
        return Ok((Start::After(gateway.committed().await.map_err(unavailable)?), Resumed::Now));
    }
    let is_this_device =
        |saved: &SavedCursor| hello.device.is_some() && saved.device == hello.device;
    let (cursor, resumed) = if given.is_some() {
        (given, Resumed::Cursor)
    } else if saved.devices.iter().chain(&saved.void).any(is_this_device) {
        (saved.devices.into_iter().find(is_this_device).map(|own| own.cursor), Resumed::Device)
    } else {
        let furthest =
            saved.devices.into_iter().map(|saved| saved.cursor).reduce(|mut all, one| {
                all.merge(&one);
                all
            });
        (furthest, Resumed::New)
    };
    let start = match cursor {
        Some(cursor) => honour(gateway, cursor).await?.map_or(Start::Rewound, Start::After),
        None if saved.void.is_empty() => Start::Oldest,
        None => Start::Rewound,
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
