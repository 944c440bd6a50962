//! The WebSocket: no buffers while it is idle, writes that are flushed together, and a close that arrives.

#[cfg(test)]
mod autobahn;
mod close;
mod framing;

use std::{
    future::poll_fn,
    io,
    mem::MaybeUninit,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

pub use close::Close;
use tidings_protocol::{ErrorCode, request::Incoming};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf},
    time::{Sleep, sleep, timeout},
};
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Control, Data, OpCode};

use self::framing::{Frame, Reader};

const READ_BYTES: usize = 16 * 1024;
/// Room for the usual turn's frames, so that the output seldom grows.
const FIRST_OUTPUT_BYTES: usize = 2048;
/// Beyond this a ping gets no pong. Nothing else is added before the last flush has finished.
const UNFLUSHED_BYTES: usize = 1 << 20;
/// After so many frames that no quota paid for, the socket is not read for so long.
const STRIKES: u8 = 16;
const PENALTY: Duration = Duration::from_millis(5);
const FAREWELL: Duration = Duration::from_secs(2);
const FAREWELL_BYTES: u64 = 2 << 20;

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

impl From<io::Error> for End {
    fn from(_: io::Error) -> Self {
        Self::PeerLeft
    }
}

pub enum Heard<T = Incoming> {
    /// With the frame's size.
    Request(T, usize),
    Ping,
    Pong,
}

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub struct Socket {
    stream: Box<dyn Stream>,
    reader: Reader,
    /// Empty once it is flushed.
    output: Vec<u8>,
    written: usize,
    strikes: u8,
    penalty: Option<Pin<Box<Sleep>>>,
}

impl Socket {
    pub fn new(stream: Box<dyn Stream>) -> Self {
        let (reader, output, written, strikes, penalty) = Default::default();
        Self { stream, reader, output, written, strikes, penalty }
    }

    pub fn poll_hear(&mut self, cx: &mut Context<'_>) -> Poll<Result<Heard, End>> {
        let refusal = || ErrorCode::BadRequest.because("frames must be text, not binary");
        self.poll_read_as(cx, Incoming::parse, |_| Incoming::refused(refusal()))
    }

    fn poll_read_as<T>(
        &mut self,
        cx: &mut Context<'_>,
        from_text: impl Fn(&str) -> T,
        from_binary: impl Fn(&[u8]) -> T,
    ) -> Poll<Result<Heard<T>, End>> {
        if let Some(penalty) = &mut self.penalty {
            ready!(penalty.as_mut().poll(cx));
            self.penalty = None;
        }
        loop {
            let heard = match self.reader.next()? {
                Some(Frame::Text(text)) => Heard::Request(from_text(text), text.len()),
                Some(Frame::Binary(bytes)) => Heard::Request(from_binary(bytes), 0),
                Some(Frame::Ping(payload)) => {
                    if self.output.len() < UNFLUSHED_BYTES {
                        framing::write(&mut self.output, OpCode::Control(Control::Pong), payload);
                    }
                    Heard::Ping
                }
                Some(Frame::Pong) => Heard::Pong,
                Some(Frame::Close(code)) => {
                    framing::write(&mut self.output, OpCode::Control(Control::Close), code);
                    return Poll::Ready(Err(End::PeerLeft));
                }
                None => {
                    ready!(self.poll_read(cx))?;
                    continue;
                }
            };
            return Poll::Ready(Ok(heard));
        }
    }

    fn poll_read(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), End>> {
        let mut space = [MaybeUninit::uninit(); READ_BYTES];
        let mut read = ReadBuf::uninit(&mut space);
        if Pin::new(&mut self.stream).poll_read(cx, &mut read)?.is_pending() {
            self.reader.shrink();
            return Poll::Pending;
        }
        self.reader.add(read.filled());
        Poll::Ready(if read.filled().is_empty() { Err(End::PeerLeft) } else { Ok(()) })
    }

    /// Counts a frame that no quota paid for. A flood then waits in its sender's buffers.
    pub fn strike(&mut self) {
        self.strikes = (self.strikes + 1) % STRIKES;
        if self.strikes == 0 {
            self.penalty = Some(Box::pin(sleep(PENALTY)));
        }
    }

    /// Only buffers.
    pub fn write(&mut self, frame: &str) {
        if self.output.is_empty() {
            self.output.reserve(FIRST_OUTPUT_BYTES.max(frame.len() + 16));
        }
        framing::write(&mut self.output, OpCode::Data(Data::Text), frame.as_bytes());
    }

    pub fn ping(&mut self) {
        framing::write(&mut self.output, OpCode::Control(Control::Ping), &[]);
    }

    pub fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), End>> {
        while self.written < self.output.len() {
            match ready!(Pin::new(&mut self.stream).poll_write(cx, &self.output[self.written..]))? {
                0 => return Poll::Ready(Err(End::PeerLeft)),
                bytes => self.written += bytes,
            }
        }
        if !self.output.is_empty() {
            ready!(Pin::new(&mut self.stream).poll_flush(cx))?;
            (self.output, self.written) = Default::default();
        }
        Poll::Ready(Ok(()))
    }

    pub async fn end(mut self, end: End) {
        if let End::Close(Close(code, reason)) = end {
            let payload = [&code.to_be_bytes(), reason.as_bytes()].concat();
            framing::write(&mut self.output, OpCode::Control(Control::Close), &payload);
        }
        let farewell = async {
            poll_fn(|cx| self.poll_flush(cx)).await?;
            self.stream.shutdown().await?;
            // Closing with input unread sends a reset, which can overtake the close frame.
            let mut unread = (&mut self.stream).take(FAREWELL_BYTES);
            if end != End::PeerLeft
                && tokio::io::copy(&mut unread, &mut tokio::io::sink()).await? == FAREWELL_BYTES
            {
                std::future::pending().await
            }
            Ok::<_, End>(())
        };
        let _: Result<_, _> = timeout(FAREWELL, farewell).await;
    }
}
