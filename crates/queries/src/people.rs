//! Reads about users: contacts, blocks, settings and account status.

use async_trait::async_trait;
use tidings_protocol::{
    Error, Presence, UserId,
    answer::{Blocks, Contacts, CurrentSettings},
    request::{BlockList, ContactList},
};
use tidings_schema::{Dataset, access::Access, tables};
use tidings_store::Store;

use crate::{
    budget::page_items,
    error::unavailable,
    paging::{next_token, parse_token},
};

/// Presence is not stored, so the gateway supplies it.
#[async_trait]
pub trait PresenceLookup: Send + Sync {
    /// Returns the users' presence as `viewer` may see it. With no viewer, nothing is hidden.
    async fn lookup(
        &self,
        viewer: Option<&UserId>,
        users: &[UserId],
    ) -> Result<Vec<Presence>, Error>;
}

/// Users, and the token of the next page.
pub(crate) type Page = (Vec<UserId>, Option<String>);

pub(crate) fn page(mut users: Vec<UserId>, limit: usize) -> Page {
    let next = next_token(&users, limit, UserId::clone);
    users.truncate(limit);
    (users, next)
}

pub async fn contacts(
    store: &Store,
    presence: &dyn PresenceLookup,
    actor: &UserId,
    request: ContactList,
) -> Result<Contacts, Error> {
    let (limit, after) = (page_items(request.limit)?, parse_token(request.page_token.as_deref())?);
    let users = async { store.sets(actor).await?.contacts_after(after, limit + 1).await };
    let (users, next_page_token) = page(users.await.map_err(unavailable)?, limit);
    Ok(Contacts { contacts: presence.lookup(Some(actor), &users).await?, next_page_token })
}

pub async fn blocks(store: &Store, actor: &UserId, request: BlockList) -> Result<Blocks, Error> {
    let (limit, after) = (page_items(request.limit)?, parse_token(request.page_token.as_deref())?);
    let users = async { store.sets(actor).await?.blocks_after(after, limit + 1).await };
    let (users, next_page_token) = page(users.await.map_err(unavailable)?, limit);
    Ok(Blocks { users, next_page_token })
}

pub async fn settings(store: &Store, user: &UserId) -> Result<CurrentSettings, Error> {
    let settings = store.get(tables::settings(user)).await.map_err(unavailable)?;
    Ok(CurrentSettings { settings: settings.unwrap_or_default().to_wire() })
}

/// Reads the user's bans, kicks, revocations and erasures, including those of their tenant.
pub async fn user_access(store: &Store, dataset: &Dataset, user: &UserId) -> Result<Access, Error> {
    let names = [Some(user.clone()), dataset.tenant_of(user).map(|tenant| tenant.account())];
    let slots: Vec<_> = names.iter().flatten().map(tables::access).collect();
    let found = store.get_many(slots).await.map_err(unavailable)?;
    Ok(found
        .into_iter()
        .map(Option::unwrap_or_default)
        .reduce(|own, tenant| own.within(&tenant))
        .unwrap_or_default())
}
