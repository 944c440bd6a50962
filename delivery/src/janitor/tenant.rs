//! Erases a tenant: it deletes each of its conversations, and erases each of its users.
//!
//! Nothing lists a tenant's users, so this reads every table that is keyed by a name.

use std::{collections::BTreeSet, time::Duration};

use tidings_protocol::{ConversationId, EventId, Tenant, UserId};
use tidings_schema::{
    catalog::{PartType, Table},
    row::Part,
    tables,
};
use tokio::time::sleep;

use super::{Result, erase::until_quiet, purge::purge, submit, submit_all};
use crate::{
    actor::Actor,
    features::{
        deletion::DeleteConversation,
        erasure::{BeginErasure, FinishErasure},
    },
    rule::In,
    service::DeliveryService,
};

const ROWS_PER_READ: usize = 1024;
const POLL: Duration = Duration::from_millis(200);

/// `began` is the id of the job.
pub async fn erase(delivery: &DeliveryService, tenant: &Tenant, began: EventId) -> Result<()> {
    let (store, account) = (&delivery.store, tenant.account());
    let is_erasing = async |name: &UserId| {
        Result::Ok(store.get(tables::access(name)).await?.is_some_and(|access| access.erasing))
    };
    if !is_erasing(&account).await? {
        return Ok(());
    }
    sleep(until_quiet(delivery, began)).await;
    let users = users(delivery, tenant).await?;
    delete_conversations(delivery, tenant).await?;
    // The tenant's own record revokes their tokens.
    let erasures =
        users.iter().map(|user| BeginErasure { user: user.clone(), revoke_before: 0 }.into());
    submit_all(delivery, &Actor::SYSTEM, erasures.collect()).await?;
    for user in &users {
        while is_erasing(user).await? {
            sleep(POLL).await;
        }
    }
    submit(delivery, FinishErasure { user: account }).await?;
    tracing::info!(job = %began, "a tenant is erased");
    Ok(())
}

async fn users(delivery: &DeliveryService, tenant: &Tenant) -> Result<BTreeSet<UserId>> {
    let (store, mut users) = (&delivery.store, BTreeSet::new());
    for table in Table::ALL {
        if ![&table.shape().owner, &table.shape().item]
            .iter()
            .any(|key| key.r#type == PartType::Text)
        {
            continue;
        }
        let mut position = None;
        loop {
            let page = store
                .pacer()
                .step(store.backend().scan_table(*table, position, ROWS_PER_READ))
                .await?;
            for part in
                page.rows.into_iter().flat_map(|row| [row.key.partition.owner, row.key.item])
            {
                if let Part::Text(name) = part
                    && tenant.has(&name)
                {
                    users.insert(name);
                }
            }
            position = page.next;
            if position.is_none() {
                break;
            }
        }
    }
    Ok(users)
}

async fn delete_conversations(delivery: &DeliveryService, tenant: &Tenant) -> Result<()> {
    let (store, mut after) = (&delivery.store, None);
    loop {
        let ids: Vec<ConversationId> =
            store.pacer().step(store.conversations(after, ROWS_PER_READ)).await?;
        let infos = store
            .pacer()
            .step(store.get_each(ids.iter().copied().map(tables::info).collect::<Vec<_>>()))
            .await?;
        // The erasure of its members reports a damaged conversation, if it is this tenant's.
        for (id, info) in ids.iter().zip(infos) {
            if info.is_ok_and(|info| {
                info.is_some_and(|info| info.owning_tenant().as_ref() == Some(tenant))
            }) {
                submit(delivery, In::new(*id, DeleteConversation)).await?;
                purge(delivery, *id).await?;
            }
        }
        after = ids.get(ROWS_PER_READ - 1).copied();
        if after.is_none() {
            return Ok(());
        }
    }
}
