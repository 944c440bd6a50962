//! The upper bound on speed: a tokio-tungstenite server that forwards bodies and says `ok`. It has
//! no tokens, no JSON, no storage and no limits.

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

use super::{
    external::External,
    protocol::{Parsed, Protocol},
};
use crate::{
    connection::{self, Socket},
    shape::Recipient,
    wire::User,
};

const READ_BUFFER_BYTES: usize = 1024;
const OK: Bytes = Bytes::from_static(b"ok");

pub fn command(peer: &External) -> Result<Vec<OsString>> {
    Ok(vec![env::current_exe()?.into(), "relay".into(), peer.port.to_string().into()])
}

/// Every frame begins with an address. A connection's first frame is only the address that it
/// listens on.
fn address(to: Recipient) -> [u8; 4] {
    match to {
        Recipient::User(User(user)) => user,
        Recipient::Room(room) => !room,
    }
    .to_be_bytes()
}

pub async fn open(peer: &External, user: User, room: Option<u32>) -> Result<Socket> {
    let mut socket = connection::connect(peer.url("/")).await?;
    socket
        .send(Message::binary(
            address(room.map_or(Recipient::User(user), Recipient::Room)).to_vec(),
        ))
        .await?;
    connection::next(&mut socket).await.map(|_| socket)
}

pub struct Relay;

impl Protocol for Relay {
    fn send(&self, _: u64, to: Recipient, body: &str) -> Message {
        Message::binary([&address(to), body.as_bytes()].concat())
    }

    fn parse(&self, frame: &[u8]) -> Result<Parsed> {
        Ok(Parsed { accepted: (frame == OK).into(), pong: None })
    }

    fn echoes(&self, _: Recipient) -> bool {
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
