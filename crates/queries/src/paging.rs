//! Page tokens. A token holds the sort key of the last item shown, so a change to the list between
//! two pages does not repeat or skip the unchanged items.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Serialize, de::DeserializeOwned};
use tidings_protocol::{Error, frame::encode};

pub fn token(sort_key: &impl Serialize) -> String {
    URL_SAFE_NO_PAD.encode(encode(sort_key))
}

/// The token of the page after the first `shown` of `items`, if any are left.
pub fn next_token<T, P: Serialize>(
    items: &[T],
    shown: usize,
    sort_key: impl Fn(&T) -> P,
) -> Option<String> {
    items
        .get(shown.checked_sub(1)?)
        .filter(|_| shown < items.len())
        .map(|last| token(&sort_key(last)))
}

pub fn parse_token<T: DeserializeOwned>(token: Option<&str>) -> Result<Option<T>, Error> {
    let parse = |token| serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token).ok()?).ok();
    let garbled = || Error::bad_field("page_token", "this is not a `next_page_token` of this list");
    token.map(|token| parse(token).ok_or_else(garbled)).transpose()
}
