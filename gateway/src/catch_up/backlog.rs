//! How many events a catch-up would bring.

use tidings_protocol::{UserId, admin::Backlog};
use tidings_schema::Cursor;
use tidings_store::Result;

use super::sources::{Sources, spans};
use crate::Gateway;

const COUNTED: u64 = 10_000;

pub async fn backlog(
    gateway: &Gateway,
    user: &UserId,
    start: Cursor,
    goal: Cursor,
) -> Result<Backlog> {
    let (spans, _) = spans(&gateway.store, user, start.lowest()).await?;
    let (mut sources, mut events) = (Sources::new(gateway, start, goal, spans).await?, 0);
    loop {
        sources.fill(&gateway.store, user).await?;
        let (entries, end) = sources.next();
        events += entries.len() as u64;
        match end {
            Some(end) if events <= COUNTED => sources.pass(end),
            _ => return Ok(Backlog { events: events.min(COUNTED), more: events > COUNTED }),
        }
    }
}
