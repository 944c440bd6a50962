//! Socket.IO 4, served by `bench/socket.io/server.js`.

use std::ffi::OsString;

use anyhow::{Context, Result, bail, ensure};
use futures_util::SinkExt;
use serde_json::json;
use tokio_tungstenite::tungstenite::Message;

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

pub fn command(options: &Options, peer: &External) -> Result<Vec<OsString>> {
    let script = options.socket_io.as_ref().context("pass --socket-io, or use bench/run")?;
    Ok(vec!["node".into(), script.into(), peer.port.to_string().into()])
}

pub async fn open(peer: &External, user: User, room: Option<u32>) -> Result<Socket> {
    let mut socket = connection::connect(peer.url("/socket.io/?EIO=4&transport=websocket")).await?;
    connection::next(&mut socket).await?;
    let login = json!({"user": user.to_string(), "room": room.map(|room| format!("room-{room}"))});
    socket.send(Message::text(format!("40{login}"))).await?;
    ensure!(connection::next(&mut socket).await?.starts_with(b"40"), "the connection was refused");
    Ok(socket)
}

pub struct SocketIo;

impl Protocol for SocketIo {
    fn send(&self, number: u64, to: Recipient, body: &str) -> Message {
        Message::text(match to {
            Recipient::User(user) => format!(r#"42{number}["user","{user}",{body}]"#),
            Recipient::Room(room) => format!(r#"42{number}["room","room-{room}",{body}]"#),
        })
    }

    fn parse(&self, frame: &[u8]) -> Result<Parsed> {
        Ok(match frame {
            [b'4', b'2', ..] => Parsed::default(),
            [b'4', b'3', ..] => Parsed { accepted: 1, pong: None },
            b"2" => Parsed { accepted: 0, pong: Some(Message::text("3")) },
            other => bail!("received {:?}", String::from_utf8_lossy(other)),
        })
    }

    fn echoes(&self, _: Recipient) -> bool {
        false
    }
}
