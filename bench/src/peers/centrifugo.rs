//! Centrifugo 6 over its Protobuf protocol, which is its faster one.

use std::{ffi::OsString, fs};

use anyhow::{Context, Result, bail};
use futures_util::SinkExt;
use jsonwebtoken::{EncodingKey, Header};
use serde_json::json;
use tokio_tungstenite::tungstenite::{ClientRequestBuilder, Message};

use super::{
    external::External,
    options::Options,
    protocol::{Parsed, Protocol},
};
use crate::{
    connection::{self, Socket},
    shape::Recipient,
    wire::User,
};

/// The first bytes of fields in a `Command` or `Reply`.
const ID: u8 = 1 << 3;
const ERROR: u8 = 2 << 3 | 2;
const CONNECT: u8 = 4;
const PUBLISH: u8 = 7;

pub fn command(options: &Options, peer: &External) -> Result<Vec<OsString>> {
    let binary = options.centrifugo.as_ref().context("pass --centrifugo, or use bench/run")?;
    let settings = json!({
        "http_server": {"address": "127.0.0.1", "port": peer.port},
        "usage_stats": {"disabled": true},
        "log": {"level": "error"},
        "engine": {"type": "memory"},
        "client": {"token": {"hmac_secret_key": peer.secret}},
        "websocket": {"use_write_buffer_pool": true},
        "channel": {"namespaces": [
            {"name": "kept", "allow_publish_for_client": true, "history_size": 100, "history_ttl": "300s", "force_recovery": true},
            {"name": "live", "allow_publish_for_client": true},
        ]},
    });
    let file = peer.folder.path().join("config.json");
    fs::write(&file, settings.to_string())?;
    Ok(vec![binary.into(), "--config".into(), file.into()])
}

pub struct Centrifugo {
    pub keeps_history: bool,
}

impl Centrifugo {
    fn channel(&self, to: Recipient) -> String {
        let namespace = if self.keeps_history { "kept" } else { "live" };
        match to {
            Recipient::User(user) => format!("{namespace}:{user}"),
            Recipient::Room(room) => format!("{namespace}:room-{room}"),
        }
    }

    /// Connects with a token that subscribes the user to one channel.
    pub async fn open(&self, peer: &External, user: User, room: Option<u32>) -> Result<Socket> {
        let claims = json!({"sub": user.to_string(), "channels": [self.channel(room.map_or(Recipient::User(user), Recipient::Room))]});
        let token = jsonwebtoken::encode(
            &Header::default(),
            &claims,
            &EncodingKey::from_secret(peer.secret.as_bytes())?,
        )?;
        let request = ClientRequestBuilder::new(peer.url("/connection/websocket").parse()?);
        let mut socket =
            connection::connect(request.with_sub_protocol("centrifuge-protobuf")).await?;
        socket.send(request_of(1, CONNECT, &[token.as_bytes()])).await?;
        self.parse(&connection::next(&mut socket).await?)?;
        Ok(socket)
    }
}

impl Protocol for Centrifugo {
    fn send(&self, number: u64, to: Recipient, body: &str) -> Message {
        request_of(
            number as u32 | 1 << 31,
            PUBLISH,
            &[self.channel(to).as_bytes(), body.as_bytes()],
        )
    }

    fn parse(&self, mut frame: &[u8]) -> Result<Parsed> {
        let mut parsed = Parsed::default();
        while !frame.is_empty() {
            let reply = take_varint(&mut frame).and_then(|length| frame.split_off(..length));
            match reply.context("received a reply that is cut short")? {
                [] => parsed.pong = Some(Message::binary(vec![0])),
                [ID, rest @ ..] => {
                    let mut rest = rest;
                    if take_varint(&mut rest).is_none() || rest.first() == Some(&ERROR) {
                        bail!("refused: {:?}", String::from_utf8_lossy(rest));
                    }
                    parsed.accepted += 1;
                }
                _push => {}
            }
        }
        Ok(parsed)
    }

    fn echoes(&self, to: Recipient) -> bool {
        matches!(to, Recipient::Room(_))
    }
}

/// A command whose request has these as its first fields.
fn request_of(id: u32, kind: u8, fields: &[&[u8]]) -> Message {
    let (mut request, mut command, mut frame) = (Vec::new(), vec![ID], Vec::new());
    for (number, field) in (1..).zip(fields) {
        request.push(number << 3 | 2);
        put_bytes(&mut request, field);
    }
    put_varint(&mut command, id as usize);
    command.push(kind << 3 | 2);
    put_bytes(&mut command, &request);
    put_bytes(&mut frame, &command);
    Message::binary(frame)
}

fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    out.reserve(bytes.len() + 8);
    put_varint(out, bytes.len());
    out.extend_from_slice(bytes);
}

fn put_varint(out: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn take_varint(bytes: &mut &[u8]) -> Option<usize> {
    let digits = bytes.split_off(..=bytes.iter().take(5).position(|byte| *byte < 0x80)?)?;
    Some(digits.iter().rev().fold(0, |number, byte| number << 7 | usize::from(byte & 0x7F)))
}
