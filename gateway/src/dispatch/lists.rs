//! Paging through a user's lists.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Serialize, de::DeserializeOwned};
use tidings_protocol::{Error, UserId, answer::Contacts, frame::encode, request::ContactList};
use tidings_schema::{
    row::{Partition, Range},
    tables,
};

use crate::{Gateway, budget::page_items, unavailable};

/// A page token is the last item's place, so a list that changes meanwhile repeats and skips nothing else.
pub fn page_token(place: &impl Serialize) -> String {
    URL_SAFE_NO_PAD.encode(encode(place))
}

pub fn place<T: DeserializeOwned>(token: Option<&str>) -> Result<Option<T>, Error> {
    let parse = |token| serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token).ok()?).ok();
    let garbled = || Error::bad_field("page_token", "this is not a `next_page_token` of this list");
    token.map(|token| parse(token).ok_or_else(garbled)).transpose()
}

/// One page of a set of users, and the token of the next.
async fn users(
    gateway: &Gateway,
    set: Partition<UserId, ()>,
    limit: Option<usize>,
    token: Option<&str>,
) -> Result<(Vec<UserId>, Option<String>), Error> {
    let limit = page_items(limit)?;
    let range = Range::first(limit + 1).above(place::<UserId>(token)?);
    let mut users = gateway.store.items(set, range).await.map_err(unavailable)?;
    let next = (users.len() > limit).then(|| page_token(&users[limit - 1]));
    users.truncate(limit);
    Ok((users, next))
}

pub async fn contacts(
    gateway: &Gateway,
    actor: &UserId,
    request: ContactList,
) -> Result<Contacts, Error> {
    let (users, next_page_token) =
        users(gateway, tables::contacts(actor), request.limit, request.page_token.as_deref())
            .await?;
    Ok(Contacts { contacts: gateway.presences.look(actor, &users).await?, next_page_token })
}
