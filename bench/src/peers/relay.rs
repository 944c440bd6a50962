//! The limit: a tokio-tungstenite server that passes bodies on and says `ok`. It has no tokens,
//! no JSON, no storage and no bounds.

use std::{cell::RefCell, collections::HashMap, env, ffi::OsString, net::Ipv4Addr, rc::Rc};

use anyhow::{Context, Result};
use futures_util::{SinkExt, StreamExt};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::mpsc,
};
use tokio_tungstenite::{
    accept_async_with_config,
    tungstenite::{Bytes, Message, protocol::WebSocketConfig},
};

use super::{Dialect, Foreign, Heard, To};
use crate::{
    connection::{self, Socket},
    wire::User,
};

const READ_BUFFER_BYTES: usize = 1024;
const OK: Bytes = Bytes::from_static(b"ok");

pub fn command(peer: &Foreign) -> Result<Vec<OsString>> {
    Ok(vec![env::current_exe()?.into(), "relay".into(), peer.port.to_string().into()])
}

/// Every frame begins with one, and the first is only the one that its sender listens to.
fn address(to: To) -> [u8; 4] {
    match to {
        To::User(User(user)) => user,
        To::Room(room) => !room,
    }
    .to_be_bytes()
}

pub async fn open(peer: &Foreign, user: User, room: Option<u32>) -> Result<Socket> {
    let mut socket = connection::connect(peer.url("/")).await?;
    socket.send(Message::binary(address(room.map_or(To::User(user), To::Room)).to_vec())).await?;
    connection::next(&mut socket).await.map(|_| socket)
}

pub struct Relay;

impl Dialect for Relay {
    fn send(&self, _: u64, to: To, body: &str) -> Message {
        Message::binary([&address(to), body.as_bytes()].concat())
    }

    fn hear(&self, frame: &[u8]) -> Result<Heard> {
        Ok(Heard { accepted: (frame == OK).into(), pong: None })
    }

    fn echoes(&self, _: To) -> bool {
        false
    }
}

type Listeners = Rc<RefCell<HashMap<[u8; 4], Vec<mpsc::UnboundedSender<Bytes>>>>>;

pub async fn serve(port: u16) -> Result<std::convert::Infallible> {
    let (listener, listeners) =
        (TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?, Listeners::default());
    loop {
        tokio::task::spawn_local(relay(listener.accept().await?.0, listeners.clone()));
    }
}

async fn relay(stream: TcpStream, listeners: Listeners) -> Result<()> {
    stream.set_nodelay(true)?;
    let config = WebSocketConfig::default().read_buffer_size(READ_BUFFER_BYTES);
    let mut socket = Box::pin(accept_async_with_config(stream, Some(config))).await?;
    let (own, mut waiting) = mpsc::unbounded_channel();
    let address = socket.next().await.context("closed")??.into_data()[..].try_into()?;
    listeners.borrow_mut().entry(address).or_default().push(own.clone());
    socket.send(Message::Binary(OK)).await?;
    loop {
        tokio::select! {
            biased;
            frame = socket.next() => {
                let frame = frame.context("closed")??.into_data();
                let address = frame.first_chunk().context("no address")?;
                for other in listeners.borrow().get(address).into_iter().flatten() {
                    if !other.same_channel(&own) {
                        drop(other.send(frame.clone()));
                    }
                }
                own.send(OK)?;
            }
            Some(first) = waiting.recv() => {
                for frame in [first].into_iter().chain(std::iter::from_fn(|| waiting.try_recv().ok())) {
                    socket.feed(Message::Binary(frame)).await?;
                }
                socket.flush().await?;
            }
        }
    }
}
