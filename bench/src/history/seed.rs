//! History written straight to the tables, as it stands once its keys and inbox rows have expired.

use anyhow::{Context, Result};
use tidings_idgen::Clock;
use tidings_schema::{ids, record::Message, tables};
use tidings_store::Store;

use crate::{payload::Bodies, wire::User};

const MESSAGES_PER_WRITE: u64 = 8192;

/// Lengthens a direct conversation of one message to `count`, with copies that share its id. Each
/// body's number is one below its `seq`.
pub async fn messages(store: &Store, bodies: &Bodies, pair: [User; 2], count: u64) -> Result<()> {
    let (clock, pair) = (Clock::default(), [pair[0].id()?, pair[1].id()?]);
    let conversation = ids::direct(&pair[0], &pair[1]);
    let template =
        store.get(tables::message(conversation, 1)).await?.context("no first message")?;
    for start in (2..=count).step_by(MESSAGES_PER_WRITE as usize) {
        let rows = (start..=count.min(start + MESSAGES_PER_WRITE - 1)).map(|seq| {
            let message = Message { body: Some(bodies.json(seq - 1)?), ..template.clone() };
            Ok(tables::message(conversation, seq).put(&message))
        });
        store.write(&rows.collect::<Result<Vec<_>>>()?, clock.now_ms()).await?;
    }
    for user in &pair {
        let slot = || tables::membership(user, conversation);
        let mut membership = store.get(slot()).await?.context("a send wrote no membership")?;
        membership.head.seq = count;
        store.write(&[slot().put(&membership)], clock.now_ms()).await?;
    }
    Ok(())
}
