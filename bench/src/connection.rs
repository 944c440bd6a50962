//! The sockets: opening them, and moving frames between them and a workload.

use std::{
    convert::Infallible,
    future::poll_fn,
    task::{Context, Poll},
    time::Duration,
};

use anyhow::{Context as _, Result, bail, ensure};
use futures_util::{SinkExt, StreamExt, TryStreamExt, stream};
use tidings_protocol::request::{Call, Hello};
use tokio::{net::TcpStream, task::JoinSet, time::timeout};
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream, connect_async_with_config,
    tungstenite::{self, Message, Utf8Bytes, protocol::WebSocketConfig},
};

use crate::{
    server::Server,
    wire::{self, Frame, User},
};

/// tungstenite zero-fills this much at every read.
const READ_BUFFER_BYTES: usize = 8 * 1024;
/// Below the usual listen backlog, so that no connection waits for a second SYN.
const CONNECTING_AT_ONCE: usize = 64;
const OTHER_FILES: u64 = 64;

pub type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

/// What one connection does in a workload.
pub trait Role {
    fn receive(&mut self, frame: &Frame) -> Result<()>;

    /// The next frame to send, if any. Asked again after every read, and when `context` is woken.
    fn request(&mut self, context: &mut Context<'_>) -> Option<String>;
}

/// One synced socket for each user, in the users' order.
pub async fn open(server: &Server, users: u32, patience: Duration) -> Result<Vec<Socket>> {
    let (files, _) = rlimit::Resource::NOFILE.get()?;
    ensure!(
        u64::from(users) + OTHER_FILES <= files,
        "{users} connections do not fit the limit of {files} open files; raise `ulimit -n`"
    );
    let opening = stream::iter((0..users).map(User)).map(|user| async move {
        let socket = timeout(patience, open_one(server, user)).await;
        socket
            .unwrap_or_else(|late| Err(late.into()))
            .with_context(|| format!("{user} cannot connect"))
    });
    opening.buffered(CONNECTING_AT_ONCE).try_collect().await
}

/// Synced, with no backlog.
pub async fn open_one(server: &Server, user: User) -> Result<Socket> {
    let mut hello = Hello::new(server.token(&user.to_string())?);
    hello.device = "bench".parse().ok();
    let mut socket = greet(server, &hello).await?;
    loop {
        let Some(text) = text_of(socket.next().await)? else { continue };
        let frame = Frame::parse(&text)?;
        ensure!(frame.events.is_empty(), "received events before anything was sent");
        if frame.r#type == "synced" {
            return Ok(socket);
        }
    }
}

/// A new socket on which `hello` is written, with the `ref` 0.
pub async fn greet(server: &Server, hello: &Hello) -> Result<Socket> {
    let config = WebSocketConfig::default().read_buffer_size(READ_BUFFER_BYTES);
    let (mut socket, _) =
        connect_async_with_config(&server.clients_url, Some(config), true).await?;
    socket.send(Message::text(hello.frame(Some(0)))).await?;
    Ok(socket)
}

/// `None` for a ping or a pong.
pub fn text_of(read: Option<tungstenite::Result<Message>>) -> Result<Option<Utf8Bytes>> {
    match read.transpose()? {
        Some(Message::Text(text)) => Ok(Some(text)),
        Some(Message::Ping(_) | Message::Pong(_)) => Ok(None),
        Some(Message::Close(Some(close))) => {
            bail!("closed with {} {:?}", close.code, &*close.reason)
        }
        Some(Message::Close(None)) | None => bail!("closed by the server"),
        Some(_) => bail!("received a frame that is not text"),
    }
}

/// The running connections. Each ends only with a fault.
#[derive(Default)]
pub struct Connections(JoinSet<Result<Infallible>>);

impl Connections {
    pub fn add(&mut self, user: User, socket: Socket, role: impl Role + 'static) {
        let mut connection = Connection { socket, role, ack: None };
        self.0.spawn_local(poll_fn(move |context| match connection.turn(context) {
            Ok(()) => Poll::Pending,
            Err(fault) => Poll::Ready(Err(fault.context(user))),
        }));
    }

    /// Lets them run, and fails as soon as one does.
    pub async fn run_for(&mut self, time: Duration) -> Result<()> {
        match timeout(time, self.0.join_next()).await {
            Ok(ended) => match ended.context("no connection is open")??? {},
            Err(_elapsed) => Ok(()),
        }
    }
}

struct Connection<R> {
    socket: Socket,
    role: R,
    ack: Option<String>,
}

impl<R: Role> Connection<R> {
    /// Reads all that has arrived, then answers in one write. A blocked write never stops reading.
    fn turn(&mut self, context: &mut Context<'_>) -> Result<()> {
        while let Poll::Ready(read) = self.socket.poll_next_unpin(context) {
            let Some(text) = text_of(read)? else { continue };
            let frame = Frame::parse(&text)?;
            self.role.receive(&frame)?;
            if frame.r#type == "events" {
                self.ack = Some(wire::ack(frame.cursor.context("received events with no cursor")?));
            }
        }
        while self.socket.poll_ready_unpin(context)?.is_ready()
            && let Some(request) = self.ack.take().or_else(|| self.role.request(context))
        {
            self.socket.start_send_unpin(Message::text(request))?;
        }
        // If it is pending, the socket wakes this task for another turn.
        let _ = self.socket.poll_flush_unpin(context)?;
        Ok(())
    }
}
