//! The sockets: opening them, and running many at once.

use std::{
    convert::Infallible,
    future::poll_fn,
    task::{Context, Poll},
    time::Duration,
};

use anyhow::{Context as _, Result, bail, ensure};
use futures_util::{SinkExt, StreamExt, TryStreamExt, stream};
use tokio::{net::TcpStream, task::JoinSet, time::timeout};
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream, connect_async_with_config,
    tungstenite::{self, Bytes, Message, client::IntoClientRequest, protocol::WebSocketConfig},
};

use crate::wire::User;

/// tungstenite zero-fills this much at every read.
const READ_BUFFER_BYTES: usize = 16 * 1024;
/// Below the usual listen backlog, so that no connection waits for a second SYN.
const CONNECTING_AT_ONCE: usize = 64;
const OTHER_FILES: u64 = 64;

pub type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

/// What one connection does in a workload.
pub trait Behaviour {
    fn receive(&mut self, frame: &[u8]) -> Result<()>;

    /// The next frame to send, if any. It is polled after every read, and when `context` is woken.
    fn request(&mut self, context: &mut Context<'_>) -> Option<Message>;
}

pub async fn connect(request: impl IntoClientRequest + Unpin) -> Result<Socket> {
    let config = WebSocketConfig::default().read_buffer_size(READ_BUFFER_BYTES);
    Ok(connect_async_with_config(request, Some(config), true).await?.0)
}

/// What `open` gives for each user, in the users' order.
pub async fn open_all<T>(
    users: u32,
    time_limit: Duration,
    open: impl AsyncFn(User) -> Result<T>,
) -> Result<Vec<T>> {
    let (files, _) = rlimit::Resource::NOFILE.get()?;
    ensure!(
        u64::from(users) + OTHER_FILES <= files,
        "{users} connections do not fit the limit of {files} open files; raise `ulimit -n`"
    );
    let open = &open;
    let opening = stream::iter((0..users).map(User)).map(|user| async move {
        let opened = timeout(time_limit, open(user)).await;
        opened
            .unwrap_or_else(|late| Err(late.into()))
            .with_context(|| format!("{user} cannot connect"))
    });
    opening.buffered(CONNECTING_AT_ONCE).try_collect().await
}

/// The next frame with data.
pub async fn next(socket: &mut Socket) -> Result<Bytes> {
    loop {
        if let Some(data) = data_of(socket.next().await)? {
            return Ok(data);
        }
    }
}

/// `None` for a ping or a pong.
fn data_of(read: Option<tungstenite::Result<Message>>) -> Result<Option<Bytes>> {
    match read.transpose()? {
        Some(Message::Ping(_) | Message::Pong(_)) => Ok(None),
        Some(Message::Close(Some(close))) => {
            bail!("closed with {} {:?}", close.code, &*close.reason)
        }
        Some(Message::Close(None)) | None => bail!("closed by the server"),
        Some(data) => Ok(Some(data.into_data())),
    }
}

/// The running connections. A connection ends only if it fails.
#[derive(Default)]
pub struct Connections(JoinSet<Result<Infallible>>);

impl Connections {
    pub fn add(&mut self, user: User, mut socket: Socket, mut behaviour: impl Behaviour + 'static) {
        self.0.spawn_local(poll_fn(move |context| {
            match poll_socket(&mut socket, &mut behaviour, context) {
                Ok(()) => Poll::Pending,
                Err(error) => Poll::Ready(Err(error.context(user))),
            }
        }));
    }

    /// Runs the connections for this long, and fails as soon as one does.
    pub async fn run_for(&mut self, time: Duration) -> Result<()> {
        match timeout(time, self.0.join_next()).await {
            Ok(ended) => match ended.context("no connection is open")??? {},
            Err(_elapsed) => Ok(()),
        }
    }
}

/// Reads all that has arrived, then answers in one write. A blocked write never stops reading.
fn poll_socket(
    socket: &mut Socket,
    behaviour: &mut impl Behaviour,
    context: &mut Context<'_>,
) -> Result<()> {
    while let Poll::Ready(read) = socket.poll_next_unpin(context) {
        data_of(read)?.map(|data| behaviour.receive(&data)).transpose()?;
    }
    while socket.poll_ready_unpin(context)?.is_ready()
        && let Some(request) = behaviour.request(context)
    {
        socket.start_send_unpin(request)?;
    }
    // If the flush is pending, the socket wakes this task again.
    let _ = socket.poll_flush_unpin(context)?;
    Ok(())
}
