//! What a peer can send.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tidings_protocol::{
    ConversationId, EventId, UserId, backend,
    frame::{Frame, encode},
    request::Incoming,
};
use tidings_schema::Cursor;
use xxhash_rust::xxh3::xxh3_64;

use crate::{framing::Reader, paging};

/// The same frames come out however the bytes are cut.
pub fn frames(input: &[u8]) {
    let read = |piece: usize| {
        let (mut reader, mut frames) = (Reader::default(), Vec::new());
        for bytes in input.chunks(piece) {
            reader.add(bytes);
            while let Some(frame) = reader.next().transpose() {
                frames.push(format!("{frame:?}"));
                if frame.is_err() {
                    return frames;
                }
            }
            reader.shrink();
        }
        frames
    };
    assert_eq!(read(1 + input.len() % 7), read(usize::MAX));
}

/// Whatever is said of a request is JSON, and a `ref` cannot break out of its answer.
pub fn requests(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let Incoming { reference, request } = Incoming::parse(text);
    let answer = match request {
        Ok(_) => reference.map(|reference| tidings_protocol::frame::ok(&reference, "{}")),
        Err(error) => Some(encode(&Frame::error(reference, error))),
    };
    assert!(answer.is_none_or(|answer| serde_json::from_str::<&RawValue>(&answer).is_ok()));
    let route = backend::signatures().nth(input.len() % backend::signatures().count());
    drop(route.map(|route| backend::HttpCall::parse(route.r#type, text)));
}

pub fn cursors(input: &[u8]) {
    let checked = URL_SAFE_NO_PAD.encode([input, &(xxh3_64(input) as u32).to_be_bytes()].concat());
    for text in [&*checked, &String::from_utf8_lossy(input)] {
        if let Ok(cursor) = text.parse::<Cursor>() {
            assert_eq!(cursor.to_string().parse(), Ok(cursor));
        }
    }
}

pub fn page_tokens(input: &[u8]) {
    fn check<T: Serialize + DeserializeOwned + PartialEq>(token: &str) {
        if let Ok(Some(place)) = paging::place::<T>(Some(token)) {
            let again = paging::place::<T>(Some(&paging::token(&place)));
            assert!(again.is_ok_and(|again| again == Some(place)));
        }
    }
    for token in [&*URL_SAFE_NO_PAD.encode(input), &String::from_utf8_lossy(input)] {
        check::<EventId>(token);
        check::<UserId>(token);
        check::<(EventId, ConversationId)>(token);
        check::<(ConversationId, u64)>(token);
    }
}
