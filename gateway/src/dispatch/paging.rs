//! A page token is the last item's place, so a list that changes meanwhile repeats and skips nothing else.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Serialize, de::DeserializeOwned};
use tidings_protocol::{Error, frame::encode};

pub fn token(place: &impl Serialize) -> String {
    URL_SAFE_NO_PAD.encode(encode(place))
}

/// The token of the page after the first `shown` of `items`, if any are left.
pub fn next_token<T, P: Serialize>(
    items: &[T],
    shown: usize,
    place: impl Fn(&T) -> P,
) -> Option<String> {
    items.get(shown.checked_sub(1)?).filter(|_| shown < items.len()).map(|last| token(&place(last)))
}

pub fn place<T: DeserializeOwned>(token: Option<&str>) -> Result<Option<T>, Error> {
    let parse = |token| serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token).ok()?).ok();
    let garbled = || Error::bad_field("page_token", "this is not a `next_page_token` of this list");
    token.map(|token| parse(token).ok_or_else(garbled)).transpose()
}
