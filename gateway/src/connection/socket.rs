//! The WebSocket: small buffers, writes that are flushed together, and a close that arrives.

use std::{
    task::{Context, Poll, ready},
    time::Duration,
};

use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tidings_protocol::{Error, ErrorCode, close, limits::FRAME_BYTES, request::Incoming};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Error as Fault, Message,
        error::ProtocolError,
        protocol::{CloseFrame, Role, WebSocketConfig},
    },
};

/// Most of an idle connection's memory, and zero-filled at every read.
const READ_BUFFER_BYTES: usize = 2048;
const EAGER_WRITE_BYTES: usize = 32 * 1024;
/// Well above one turn's output; only pongs are added before the last flush has finished.
const UNFLUSHED_BYTES: usize = 4 << 20;
const FAREWELL: Duration = Duration::from_secs(2);

/// A close code and its reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Close(pub u16, pub &'static str);

impl Close {
    pub const DRAINING: Self = Self(close::DRAINING, "the server is shutting down");
    pub const FULL: Self = Self(close::OVERLOADED, "the server has too many connections");
    pub const UNAVAILABLE: Self = Self(close::OVERLOADED, "the server cannot reach its storage");
    pub const EXPIRED: Self = Self(close::TOKEN_EXPIRED, "the token has expired");
    pub const NO_HELLO: Self = Self(close::TIMED_OUT, "no hello in time");
    pub const SILENT: Self = Self(close::TIMED_OUT, "the client has been silent for too long");
    pub const FLOODING: Self = Self(close::FLOODING, "too many frames");
    pub const BAD_TOKEN: Self = Self(close::BAD_TOKEN, "the token is not valid");
    pub const NO_KEYS: Self = Self(close::OVERLOADED, "the server cannot fetch the keys of tokens");
    pub const REVOKED: Self = Self(close::BAD_TOKEN, "the token has been revoked");
    pub const BANNED: Self = Self(close::BANNED, "the user is banned");
    pub const ERASING: Self = Self(close::BANNED, "the user is being erased");
    pub const KICKED: Self = Self(close::EVICTED, "the user was kicked");
    pub const EVICTED: Self =
        Self(close::EVICTED, "this user has too many connections, and this was the oldest");
}

/// Why a connection ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    PeerLeft,
    Close(Close),
}

impl From<Close> for End {
    fn from(close: Close) -> Self {
        Self::Close(close)
    }
}

impl From<Fault> for End {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Capacity(_) => {
                Close(close::FRAME_TOO_LARGE, "a frame may be at most 65536 bytes").into()
            }
            Fault::Utf8(_) => Close(close::INVALID_TEXT, "a text frame must be UTF-8").into(),
            Fault::Protocol(ProtocolError::ResetWithoutClosingHandshake) => Self::PeerLeft,
            Fault::Protocol(_) => {
                Close(close::PROTOCOL_ERROR, "the WebSocket protocol was broken").into()
            }
            _ => Self::PeerLeft,
        }
    }
}

pub enum Heard {
    /// With the frame's size.
    Request(Incoming, usize),
    Ping,
    Pong,
}

pub struct Socket {
    stream: WebSocketStream<TokioIo<Upgraded>>,
    is_flushed: bool,
    failure: Option<End>,
}

impl Socket {
    pub async fn new(upgraded: Upgraded) -> Self {
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER_BYTES)
            .write_buffer_size(EAGER_WRITE_BYTES)
            .max_write_buffer_size(UNFLUSHED_BYTES)
            .max_frame_size(Some(FRAME_BYTES))
            .max_message_size(Some(FRAME_BYTES));
        let stream =
            WebSocketStream::from_raw_socket(TokioIo::new(upgraded), Role::Server, Some(config))
                .await;
        Self { stream, is_flushed: true, failure: None }
    }

    pub fn poll_hear(&mut self, cx: &mut Context<'_>) -> Poll<Result<Heard, End>> {
        Poll::Ready(match ready!(self.stream.poll_next_unpin(cx)).ok_or(End::PeerLeft)?? {
            Message::Text(text) => Ok(Heard::Request(Incoming::parse(&text), text.len())),
            Message::Binary(_) | Message::Frame(_) => {
                Ok(Heard::Request(Incoming::refused(not_text()), 0))
            }
            Message::Ping(_) => Ok(Heard::Ping),
            Message::Pong(_) => Ok(Heard::Pong),
            Message::Close(_) => Err(End::PeerLeft),
        })
    }

    /// Only buffers. A failure shows at the next flush.
    pub fn write(&mut self, frame: String) {
        self.buffer(Message::text(frame));
    }

    pub fn ping(&mut self) {
        self.buffer(Message::Ping(Default::default()));
    }

    fn buffer(&mut self, message: Message) {
        self.is_flushed = false;
        self.failure =
            self.failure.or_else(|| self.stream.start_send_unpin(message).err().map(End::from));
    }

    pub fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), End>> {
        if !self.is_flushed {
            self.failure.map_or(Ok(()), Err)?;
            ready!(self.stream.poll_flush_unpin(cx))?;
            self.is_flushed = true;
        }
        Poll::Ready(Ok(()))
    }

    pub async fn end(mut self, end: End) {
        let farewell = async {
            let End::Close(Close(code, reason)) = end else { return self.stream.flush().await };
            self.stream
                .close(Some(CloseFrame { code: code.into(), reason: reason.into() }))
                .await?;
            // Closing with input unread sends a reset, which can overtake the close frame.
            let (raw, mut unread) = (self.stream.get_mut(), vec![0; 4096]);
            raw.shutdown().await?;
            while raw.read(&mut unread).await? > 0 {}
            Ok(())
        };
        drop(tokio::time::timeout(FAREWELL, farewell).await);
    }
}

fn not_text() -> Error {
    ErrorCode::BadRequest.because("frames must be text, not binary")
}
