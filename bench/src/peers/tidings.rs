//! Tidings, with frames written and read without serde: the load must cost less than the server.

use anyhow::{Context, Result};
use futures_util::SinkExt;
use serde_json::json;
use tidings_protocol::request::{Call, Hello, Start};
use tokio_tungstenite::tungstenite::Message;

use super::protocol::{Parsed, Protocol};
use crate::{
    connection::{self, Socket},
    payload,
    server::Server,
    shape::{Recipient, Shape},
    wire::{Frame, User},
};

const EVENTS: &[u8] = br#"{"type":"events","cursor":""#;

#[derive(Default)]
pub struct Tidings {
    /// The conversation of each room.
    rooms: Vec<String>,
    has_random_keys: bool,
}

impl Tidings {
    pub fn with_rooms(
        server: &Server,
        shape: Shape,
        users: u32,
        has_random_keys: bool,
    ) -> Result<Self> {
        let mut rooms = Vec::new();
        for members in shape.rooms(users) {
            let mut names = members.map(|user| User(user).to_string());
            let owner = names.next();
            let (r#type, fields) = match shape {
                Shape::Channel => ("channel.create", json!({"actor": owner, "title": "bench"})),
                _ => (
                    "group.create",
                    json!({"actor": owner, "members": names.by_ref().collect::<Vec<_>>()}),
                ),
            };
            let id = server.api(r#type, &fields)?["conversation"]
                .as_str()
                .context("no conversation was made")?
                .to_owned();
            for follower in names {
                server.api("channel.follow", &json!({"actor": follower, "conversation": id}))?;
            }
            rooms.push(id);
        }
        Ok(Self { rooms, has_random_keys })
    }
}

impl Protocol for Tidings {
    fn send(&self, number: u64, to: Recipient, body: &str) -> Message {
        let (start, random) = (r#"{"type":"message.send","ref":"#, payload::key(number));
        // As long as our clients' keys, which begin with the time.
        let first = if self.has_random_keys { payload::key(random) >> 8 } else { number };
        let key = u128::from(first) << 64 | u128::from(random);
        Message::text(match to {
            Recipient::User(user) => {
                format!(r#"{start}{number},"to":"{user}","key":"{key:030x}","body":{body}}}"#)
            }
            Recipient::Room(room) => {
                let id = &self.rooms[room as usize];
                format!(
                    r#"{start}{number},"conversation":"{id}","key":"{key:030x}","body":{body}}}"#
                )
            }
        })
    }

    fn parse(&self, frame: &[u8]) -> Result<Parsed> {
        let is_ok = frame.starts_with(br#"{"type":"ok""#);
        if !is_ok && !frame.starts_with(EVENTS) {
            Frame::parse(frame)?;
        }
        Ok(Parsed { accepted: is_ok.into(), pong: None })
    }

    fn echoes(&self, _: Recipient) -> bool {
        true
    }

    fn acknowledge(&self, frame: &[u8]) -> Option<Message> {
        let cursor = frame.strip_prefix(EVENTS)?.split(|byte| *byte == b'"').next()?;
        Some(Message::text(
            [r#"{"type":"ack","cursor":""#, str::from_utf8(cursor).ok()?, r#""}"#].concat(),
        ))
    }
}

pub fn hello(server: &Server, user: User) -> Result<Hello> {
    Ok(Hello { device: "bench".parse().ok(), ..Hello::new(server.token(&user.to_string())?) })
}

/// Opens a socket and writes `hello` with the `ref` 0.
pub async fn say_hello(server: &Server, hello: &Hello) -> Result<Socket> {
    let mut socket = connection::connect(&server.clients_url).await?;
    socket.send(Message::text(hello.frame(Some(0)))).await?;
    Ok(socket)
}

/// Connects, skipping the backlog, and returns the synced socket and its cursor.
pub async fn open(server: &Server, user: User) -> Result<(Socket, String)> {
    let mut socket =
        say_hello(server, &Hello { start: Some(Start::Now), ..hello(server, user)? }).await?;
    loop {
        let frame = connection::next(&mut socket).await?;
        if let Frame { r#type: "synced", cursor: Some(cursor), .. } = Frame::parse(&frame)? {
            return Ok((socket, cursor.into()));
        }
    }
}
