//! The WebSocket. It holds no buffers while idle, flushes writes in batches, and makes sure that its
//! close frame reaches the peer.

#[cfg(test)]
mod autobahn;
mod framing;

use std::{
    future::poll_fn,
    io,
    mem::MaybeUninit,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use tidings_protocol::{ErrorCode, request::Incoming};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf},
    time::{Sleep, sleep, timeout},
};
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Control, Data, OpCode};

use self::framing::{Frame, Reader};
use crate::close::Close;

const READ_BYTES: usize = 16 * 1024;
/// Enough for a typical batch of frames, so that the output buffer seldom has to grow.
const FIRST_OUTPUT_BYTES: usize = 2048;
/// With this much unflushed, a ping gets no pong. Only pongs are written during a pending flush.
const UNFLUSHED_BYTES: usize = 1 << 20;
/// After this many unmetered frames, reading pauses for `READ_PAUSE`.
const UNMETERED_PER_PAUSE: u8 = 16;
const READ_PAUSE: Duration = Duration::from_millis(5);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
const CLOSE_DISCARD_BYTES: u64 = 2 << 20;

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

pub enum Received<T = Incoming> {
    /// A request and the size of its frame.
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
    unmetered: u8,
    read_pause: Option<Pin<Box<Sleep>>>,
}

impl Socket {
    pub fn new(stream: Box<dyn Stream>) -> Self {
        let (reader, output, written, unmetered, read_pause) = Default::default();
        Self { stream, reader, output, written, unmetered, read_pause }
    }

    pub fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<Result<Received, End>> {
        let refusal = || ErrorCode::BadRequest.because("frames must be text, not binary");
        self.poll_read_as(cx, Incoming::parse, |_| Incoming::refused(refusal()))
    }

    fn poll_read_as<T>(
        &mut self,
        cx: &mut Context<'_>,
        from_text: impl Fn(&str) -> T,
        from_binary: impl Fn(&[u8]) -> T,
    ) -> Poll<Result<Received<T>, End>> {
        if let Some(read_pause) = &mut self.read_pause {
            ready!(read_pause.as_mut().poll(cx));
            self.read_pause = None;
        }
        loop {
            let received = match self.reader.next()? {
                Some(Frame::Text(text)) => Received::Request(from_text(text), text.len()),
                Some(Frame::Binary(bytes)) => Received::Request(from_binary(bytes), 0),
                Some(Frame::Ping(payload)) => {
                    if self.output.len() < UNFLUSHED_BYTES {
                        framing::write(&mut self.output, OpCode::Control(Control::Pong), payload);
                    }
                    Received::Ping
                }
                Some(Frame::Pong) => Received::Pong,
                Some(Frame::Close(code)) => {
                    framing::write(&mut self.output, OpCode::Control(Control::Close), code);
                    return Poll::Ready(Err(End::PeerLeft));
                }
                None => {
                    ready!(self.poll_read(cx))?;
                    continue;
                }
            };
            return Poll::Ready(Ok(received));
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

    /// Counts a frame that no quota is charged for, such as a ping or an invalid request. Pausing
    /// after every few of them slows a flood through TCP backpressure.
    pub fn count_unmetered(&mut self) {
        self.unmetered = (self.unmetered + 1) % UNMETERED_PER_PAUSE;
        if self.unmetered == 0 {
            self.read_pause = Some(Box::pin(sleep(READ_PAUSE)));
        }
    }

    /// Buffers a frame until the next flush.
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
        let closing = async {
            poll_fn(|cx| self.poll_flush(cx)).await?;
            self.stream.shutdown().await?;
            // Closing with unread input sends a TCP reset, which can overtake the close frame.
            let mut unread = (&mut self.stream).take(CLOSE_DISCARD_BYTES);
            if end != End::PeerLeft
                && tokio::io::copy(&mut unread, &mut tokio::io::sink()).await?
                    == CLOSE_DISCARD_BYTES
            {
                std::future::pending().await
            }
            Ok::<_, End>(())
        };
        let _: Result<_, _> = timeout(CLOSE_TIMEOUT, closing).await;
    }
}
