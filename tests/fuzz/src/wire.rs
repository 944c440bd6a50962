//! What a peer can send.

use axum::http::{HeaderMap, HeaderValue};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tidings_protocol::{
    ConversationId, EventId, Rate, UserId, admin, backend,
    frame::{Frame, encode},
    request::Incoming,
    webhook::Verdict,
};
use tidings_schema::Cursor;
use xxhash_rust::xxh3::xxh3_64;

use crate::{addresses, framing::Reader, paging};

/// Checks that the same frames are parsed however the bytes are split.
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

/// Checks that every answer is valid JSON, so a `ref` cannot break out of it.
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
    drop((Verdict::parse(text), admin::parse::<admin::QuotaSet>(text)));
    if let Ok(rate) = text.parse::<Rate>() {
        assert_eq!(rate.to_string().parse().ok(), Some(rate));
    }
}

/// Checks that a client cannot spoof its address once a trusted proxy has appended the real one.
pub fn forwarded_for(input: &[u8]) {
    let (proxy, client) = ([10, 0, 0, 1].into(), std::net::IpAddr::from([192, 0, 2, 1]));
    let trusted = Vec::from_iter("10.0.0.0/8".parse());
    let found = |line: &[u8]| {
        let line = (addresses::FORWARDED_FOR, HeaderValue::from_bytes(line).ok()?);
        Some(addresses::client(proxy, &HeaderMap::from_iter([line]), &trusted))
    };
    assert_eq!(found(&[input, b", 192.0.2.1"].concat()), found(input).and(Some(client)));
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
        if let Ok(Some(place)) = paging::parse_token::<T>(Some(token)) {
            let again = paging::parse_token::<T>(Some(&paging::token(&place)));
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
