//! Removes an erased user's unsent attachments, and their avatar.

use tidings_protocol::UserId;
use tidings_schema::{row::Range, tables};

use super::{Result, submit_all};
use crate::{actor::Actor, features::attachments::DropAttachment, service::DeliveryService};

const UPLOADS_AT_ONCE: usize = 256;

pub async fn remove_all(delivery: &DeliveryService, user: &UserId) -> Result<()> {
    let mut after = None;
    loop {
        let page = Range::first(UPLOADS_AT_ONCE).above(after);
        let rows = delivery.store.scan(tables::uploads(user), page).await?;
        after = rows.get(UPLOADS_AT_ONCE - 1).map(|(id, _)| *id);
        let drops = rows.into_iter().map(|(id, destination)| {
            DropAttachment { id, destination, even_if_avatar: true }.into()
        });
        submit_all(delivery, &Actor::SYSTEM, drops.collect()).await?;
        if after.is_none() {
            return Ok(());
        }
    }
}
