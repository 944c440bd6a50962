//! Tidings, with frames written and read without serde: the load must cost less than the server.

use anyhow::{Context, Result};
use futures_util::SinkExt;
use serde_json::json;
use tidings_protocol::request::{Call, Hello, Start};
use tokio_tungstenite::tungstenite::Message;

use super::{Dialect, Heard, To};
use crate::{
    connection::{self, Socket},
    load::Shape,
    payload,
    server::Server,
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

impl Dialect for Tidings {
    fn send(&self, number: u64, to: To, body: &str) -> Message {
        let (start, chance) = (r#"{"type":"message.send","ref":"#, payload::key(number));
        // As long as our clients' keys, which begin with the time.
        let first = if self.has_random_keys { payload::key(chance) >> 8 } else { number };
        let key = u128::from(first) << 64 | u128::from(chance);
        Message::text(match to {
            To::User(user) => {
                format!(r#"{start}{number},"to":"{user}","key":"{key:030x}","body":{body}}}"#)
            }
            To::Room(room) => {
                let id = &self.rooms[room as usize];
                format!(
                    r#"{start}{number},"conversation":"{id}","key":"{key:030x}","body":{body}}}"#
                )
            }
        })
    }

    fn hear(&self, frame: &[u8]) -> Result<Heard> {
        let is_ok = frame.starts_with(br#"{"type":"ok""#);
        if !is_ok && !frame.starts_with(EVENTS) {
            Frame::parse(frame)?;
        }
        Ok(Heard { accepted: is_ok.into(), pong: None })
    }

    fn echoes(&self, _: To) -> bool {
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

/// A new socket on which `hello` is written, with the `ref` 0.
pub async fn greet(server: &Server, hello: &Hello) -> Result<Socket> {
    let mut socket = connection::connect(&server.clients_url).await?;
    socket.send(Message::text(hello.frame(Some(0)))).await?;
    Ok(socket)
}

/// Synced, without the backlog. With its cursor.
pub async fn open(server: &Server, user: User) -> Result<(Socket, String)> {
    let mut socket =
        greet(server, &Hello { start: Some(Start::Now), ..hello(server, user)? }).await?;
    loop {
        let frame = connection::next(&mut socket).await?;
        if let Frame { r#type: "synced", cursor: Some(cursor), .. } = Frame::parse(&frame)? {
            return Ok((socket, cursor.into()));
        }
    }
}
