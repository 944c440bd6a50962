//! Encodes wire types as JSON, and reads the `type` of an encoded one.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

/// Encodes a wire type. They have only text as map keys, so this cannot fail.
pub fn encode(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("wire types always serialize")
}

/// Like [`encode`], but allocates `bytes` at once, for a value that is known to be long.
pub fn encode_about(bytes: usize, value: &impl Serialize) -> String {
    let mut text = Vec::with_capacity(bytes);
    serde_json::to_writer(&mut text, value).expect("wire types always serialize");
    String::from_utf8(text).expect("JSON is UTF-8")
}

pub(crate) fn type_of(object: &str) -> serde_json::Result<Cow<'_, str>> {
    #[derive(Deserialize)]
    struct Typed<'a> {
        #[serde(borrow)]
        r#type: Cow<'a, str>,
    }
    serde_json::from_str::<Typed>(object).map(|typed| typed.r#type)
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
