//! One WebSocket: opening it, and writing without ever holding up reading.

use std::{
    collections::VecDeque,
    future::poll_fn,
    io::ErrorKind,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use futures_util::{SinkExt, StreamExt};
use rustls::ClientConfig;
use tidings_protocol::{
    self as protocol, ErrorCode,
    answer::Welcome,
    frame::Frame,
    limits::PAGE_BYTES,
    request::{Call, Hello},
};
use tokio::net::TcpStream;
use tokio_tungstenite::{
    Connector, MaybeTlsStream, WebSocketStream, connect_async_tls_with_config,
    tungstenite::{
        self, Message, Utf8Bytes,
        http::{HeaderMap, StatusCode, header},
        protocol::WebSocketConfig,
    },
};

use crate::Error;

/// Far above any frame that a server sends.
const MAX_FRAME_BYTES: usize = 16 * PAGE_BYTES;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

pub enum Activity {
    Text(Utf8Bytes),
    /// A ping or other control frame, which only shows that the server is alive.
    Control,
    /// Everything that was queued has been written to the socket.
    Flushed,
}

pub struct Socket {
    stream: WebSocketStream<MaybeTlsStream<TcpStream>>,
    outgoing: VecDeque<String>,
    flushing: bool,
    write_failed: bool,
}

impl Socket {
    /// Connects and says `hello`.
    pub async fn open(
        url: &str,
        tls: Option<Arc<ClientConfig>>,
        hello: &Hello,
    ) -> Result<(Self, Welcome), Error> {
        let config = WebSocketConfig::default()
            .read_buffer_size(16 * 1024)
            .max_message_size(Some(MAX_FRAME_BYTES))
            .max_frame_size(Some(MAX_FRAME_BYTES));
        let connector = tls.map_or(Connector::Plain, Connector::Rustls);
        let connecting = connect_async_tls_with_config(url, Some(config), true, Some(connector));
        let (stream, _) = connecting.await.map_err(failure)?;
        let mut socket =
            Self { stream, outgoing: VecDeque::new(), flushing: false, write_failed: false };
        socket.write(hello.frame(Some(0)));
        loop {
            let Activity::Text(text) = socket.activity(true).await? else { continue };
            match Frame::parse(&text).map_err(Error::unreadable)? {
                Frame::Ok { .. } => {
                    return Ok((socket, serde_json::from_str(&text).map_err(Error::unreadable)?));
                }
                // After `unauthorized`, the close code tells an expired token from a bad one.
                Frame::Error(refusal) if refusal.error.code != ErrorCode::Unauthorized => {
                    return Err(refusal.error.into());
                }
                _ => {}
            }
        }
    }

    /// Callers write a bounded batch and then wait for this, which bounds the buffer.
    pub fn is_flushed(&self) -> bool {
        !self.flushing
    }

    pub fn write(&mut self, frame: String) {
        self.outgoing.push_back(frame);
        self.flushing = true;
    }

    /// Writes what it can, and waits for something to happen. Safe to cancel.
    pub async fn activity(&mut self, read: bool) -> Result<Activity, Error> {
        poll_fn(|context| {
            if self.flushing && !self.write_failed {
                match self.poll_write(context) {
                    Poll::Ready(Ok(())) => {
                        self.flushing = false;
                        return Poll::Ready(Ok(Activity::Flushed));
                    }
                    // Read on: the server's close code may be waiting.
                    Poll::Ready(Err(_)) => self.write_failed = true,
                    Poll::Pending => {}
                }
            }
            if read { self.poll_read(context) } else { Poll::Pending }
        })
        .await
    }

    /// Writes the rest and closes, waiting briefly for the server to do the same.
    pub async fn close(mut self) {
        let handshake = async {
            poll_fn(|context| self.poll_write(context)).await?;
            self.stream.close(None).await?;
            while self.stream.next().await.transpose()?.is_some() {}
            Ok::<_, tungstenite::Error>(())
        };
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, handshake).await;
    }

    fn poll_write(&mut self, context: &mut Context<'_>) -> Poll<tungstenite::Result<()>> {
        loop {
            ready!(self.stream.poll_ready_unpin(context))?;
            match self.outgoing.pop_front() {
                Some(frame) => self.stream.start_send_unpin(Message::text(frame))?,
                None => return self.stream.poll_flush_unpin(context),
            }
        }
    }

    fn poll_read(&mut self, context: &mut Context<'_>) -> Poll<Result<Activity, Error>> {
        Poll::Ready(match ready!(self.stream.poll_next_unpin(context)) {
            Some(Ok(Message::Text(text))) => Ok(Activity::Text(text)),
            Some(Ok(Message::Close(Some(close)))) => {
                // Sends the reply to the close, so that the server need not wait for it.
                let _ = self.stream.poll_flush_unpin(context);
                let (code, reason) = (close.code.into(), close.reason.to_string());
                Err(Error::ClosedByServer { code, reason })
            }
            Some(Ok(Message::Close(None))) | None => Err(lost()),
            Some(Ok(_)) => Ok(Activity::Control),
            Some(Err(cause)) => Err(failure(cause)),
        })
    }
}

fn lost() -> Error {
    Error::Network("the server went away".into())
}

/// The error for HTTP 429. It uses the header, since the body may not have arrived, or may be a
/// proxy's.
fn too_many_requests(headers: &HeaderMap) -> Error {
    let seconds =
        headers.get(header::RETRY_AFTER).and_then(|text| text.to_str().ok()?.parse().ok());
    Error::Refused(protocol::Error {
        retry_after_ms: seconds.map(|seconds: u64| seconds.saturating_mul(1000)),
        ..ErrorCode::RateLimited
            .because("this address connects too often or has too many connections")
    })
}

fn failure(cause: tungstenite::Error) -> Error {
    use tungstenite::{Error as Cause, error::ProtocolError::ResetWithoutClosingHandshake};
    match cause {
        Cause::Url(_) | Cause::HttpFormat(_) => {
            Error::Invalid(format!("expected a URL such as ws://127.0.0.1:7400/v1/ws ({cause})"))
        }
        Cause::Protocol(ResetWithoutClosingHandshake) => lost(),
        Cause::Http(answer) if answer.status() == StatusCode::TOO_MANY_REQUESTS => {
            too_many_requests(answer.headers())
        }
        Cause::Io(cause) if cause.kind() == ErrorKind::UnexpectedEof => lost(),
        Cause::Io(cause) => Error::Network(cause.to_string()),
        _ => Error::Network(cause.to_string()),
    }
}
