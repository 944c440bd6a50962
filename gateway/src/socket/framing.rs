//! Parses and writes WebSocket frames. tungstenite handles only their headers, because its own
//! buffers never shrink and would be most of an idle connection's memory.

use std::io::Cursor;

use tidings_protocol::limits::{FRAGMENTS, FRAME_BYTES};
use tokio_tungstenite::tungstenite::protocol::frame::{
    FrameHeader,
    coding::{CloseCode, Control, Data, OpCode},
};

use crate::close::Close;

const CONTROL_BYTES: u64 = 125;

#[derive(Debug, PartialEq)]
pub enum Frame<'a> {
    Text(&'a str),
    Binary(&'a [u8]),
    Ping(&'a [u8]),
    Pong,
    /// Holds the close code, or is empty.
    Close(&'a [u8]),
}

#[derive(Default)]
pub struct Reader {
    input: Vec<u8>,
    /// How much of `input` has been parsed.
    at: usize,
    /// The kind of a fragmented message that is still incomplete.
    fragmented: Option<Data>,
    fragments: Vec<u8>,
    fragment_count: u16,
}

impl Reader {
    pub fn add(&mut self, bytes: &[u8]) {
        self.input.drain(..std::mem::take(&mut self.at));
        self.input.extend_from_slice(bytes);
    }

    /// Frees the memory of the input that has been parsed.
    pub fn shrink(&mut self) {
        if self.at > 0 {
            self.input = self.input[std::mem::take(&mut self.at)..].to_vec();
        }
        if self.fragmented.is_none() {
            self.fragments = Vec::new();
        }
    }

    /// The next whole message or control frame, if it has arrived.
    pub fn next(&mut self) -> Result<Option<Frame<'_>>, Close> {
        loop {
            let Some((header, payload)) = self.unmask_next()? else { return Ok(None) };
            let kind = match (header.opcode, self.fragmented) {
                (OpCode::Control(kind), _) => return control(kind, &self.input[payload]).map(Some),
                (OpCode::Data(Data::Continue), Some(kind)) => kind,
                (OpCode::Data(Data::Continue), None) | (_, Some(_)) => {
                    return Err(Close::PROTOCOL_ERROR);
                }
                (OpCode::Data(kind), None) if header.is_final => {
                    return message(kind, &self.input[payload]).map(Some);
                }
                (OpCode::Data(kind), None) => {
                    self.fragments.clear();
                    self.fragment_count = 0;
                    kind
                }
            };
            if self.fragment_count == FRAGMENTS {
                return Err(Close::TOO_MANY_FRAGMENTS);
            }
            self.fragment_count += 1;
            self.fragments.extend_from_slice(&self.input[payload]);
            self.fragmented = (!header.is_final).then_some(kind);
            if header.is_final {
                return message(kind, &self.fragments).map(Some);
            }
        }
    }

    /// Checks the header first, so that an oversized frame is refused before its payload arrives.
    fn unmask_next(&mut self) -> Result<Option<(FrameHeader, std::ops::Range<usize>)>, Close> {
        let mut unread = Cursor::new(&self.input[self.at..]);
        let Some((header, length)) =
            FrameHeader::parse(&mut unread).map_err(|_| Close::PROTOCOL_ERROR)?
        else {
            return Ok(None);
        };
        let mask = header
            .mask
            .filter(|_| !(header.rsv1 || header.rsv2 || header.rsv3))
            .ok_or(Close::PROTOCOL_ERROR)?;
        let room = FRAME_BYTES - self.fragmented.map_or(0, |_| self.fragments.len());
        match header.opcode {
            OpCode::Control(_) if length > CONTROL_BYTES || !header.is_final => {
                return Err(Close::PROTOCOL_ERROR);
            }
            OpCode::Data(_) if length > room as u64 => return Err(Close::TOO_LARGE),
            _ => {}
        }
        let start = self.at + unread.position() as usize;
        let range = start..start + length as usize;
        let Some(payload) = self.input.get_mut(range.clone()) else { return Ok(None) };
        let (words, rest) = payload.as_chunks_mut();
        words.iter_mut().for_each(|word| {
            *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(mask)).to_ne_bytes()
        });
        rest.iter_mut().zip(mask).for_each(|(byte, mask)| *byte ^= mask);
        self.at = range.end;
        Ok(Some((header, range)))
    }
}

fn message(kind: Data, payload: &[u8]) -> Result<Frame<'_>, Close> {
    match kind {
        Data::Text => str::from_utf8(payload).map(Frame::Text).map_err(|_| Close::NOT_UTF8),
        _ => Ok(Frame::Binary(payload)),
    }
}

fn control(kind: Control, payload: &[u8]) -> Result<Frame<'_>, Close> {
    match (kind, payload) {
        (Control::Ping, _) => Ok(Frame::Ping(payload)),
        (Control::Pong, _) => Ok(Frame::Pong),
        (Control::Close, []) => Ok(Frame::Close(payload)),
        (Control::Close, [high, low, reason @ ..])
            if CloseCode::from(u16::from_be_bytes([*high, *low])).is_allowed() =>
        {
            str::from_utf8(reason).map(|_| Frame::Close(&payload[..2])).map_err(|_| Close::NOT_UTF8)
        }
        _ => Err(Close::PROTOCOL_ERROR),
    }
}

pub fn write(output: &mut Vec<u8>, opcode: OpCode, payload: &[u8]) {
    let header = FrameHeader { opcode, ..FrameHeader::default() };
    output.reserve(header.len(payload.len() as u64) + payload.len());
    // Writing to a vector cannot fail.
    drop(header.format(payload.len() as u64, output));
    output.extend_from_slice(payload);
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    /// Encodes a frame as a client would. `first` has the final bit, the reserved bits and the opcode.
    fn frame(first: u8, payload: &[u8]) -> Vec<u8> {
        let (mask, mut bytes) = ([1, 2, 3, 0xFF], Vec::new());
        FrameHeader { mask: Some(mask), ..FrameHeader::default() }
            .format(payload.len() as u64, &mut bytes)
            .unwrap();
        bytes[0] = first;
        bytes.extend(payload.iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask));
        bytes
    }

    /// Parses bytes that arrive in pieces of the given sizes.
    fn read(mut bytes: &[u8], mut piece: impl FnMut() -> usize) -> Result<Vec<String>, Close> {
        let (mut reader, mut frames) = (Reader::default(), Vec::new());
        while let Some(some) =
            bytes.split_off(..piece().min(bytes.len())).filter(|some| !some.is_empty())
        {
            reader.add(some);
            while let Some(frame) = reader.next()? {
                frames.push(format!("{frame:?}"));
            }
            reader.shrink();
        }
        assert!(
            !reader.input.is_empty()
                || reader.fragmented.is_some()
                || reader.input.capacity() + reader.fragments.capacity() == 0
        );
        Ok(frames)
    }

    #[test]
    fn frames_are_the_same_however_their_bytes_arrive() {
        let (long, mut random) = ("é".repeat(FRAME_BYTES / 2), StdRng::seed_from_u64(1));
        let sent = [
            frame(0x81, b"one"),
            frame(0x01, &long.as_bytes()[..201]),
            frame(0x89, b"ping"),
            frame(0x00, b""),
            frame(0x80, &long.as_bytes()[201..]),
            frame(0x02, b"\xFF"),
            frame(0x80, b"\xFF"),
            frame(0x81, long.as_bytes()),
            frame(0x8A, b""),
            frame(0x88, b"\x03\xE8bye"),
        ];
        let expected = [
            Frame::Text("one"),
            Frame::Ping(b"ping"),
            Frame::Text(&long),
            Frame::Binary(b"\xFF\xFF"),
            Frame::Text(&long),
            Frame::Pong,
            Frame::Close(b"\x03\xE8"),
        ];
        for most in [1, 7, 300, 1 << 20] {
            assert_eq!(
                read(&sent.concat(), || random.random_range(1..=most)).unwrap(),
                expected.each_ref().map(|frame| format!("{frame:?}"))
            );
        }
    }

    #[test]
    fn what_breaks_the_protocol_is_refused_with_its_code() {
        let half = vec![b' '; FRAME_BYTES / 2 + 1];
        for (bytes, close) in [
            (b"\x81\x01x".to_vec(), Close::PROTOCOL_ERROR),
            (frame(0xC1, b""), Close::PROTOCOL_ERROR),
            (frame(0x83, b""), Close::PROTOCOL_ERROR),
            (frame(0x80, b""), Close::PROTOCOL_ERROR),
            ([frame(0x01, b""), frame(0x81, b"")].concat(), Close::PROTOCOL_ERROR),
            (
                [frame(0x01, b""), frame(0, b"").repeat(FRAGMENTS.into())].concat(),
                Close::TOO_MANY_FRAGMENTS,
            ),
            (frame(0x09, b""), Close::PROTOCOL_ERROR),
            (frame(0x89, &[0; 126]), Close::PROTOCOL_ERROR),
            (frame(0x88, b"\x03"), Close::PROTOCOL_ERROR),
            (frame(0x88, b"\x03\xED"), Close::PROTOCOL_ERROR),
            (frame(0x88, b"\x03\xE8\xFF"), Close::NOT_UTF8),
            (frame(0x81, b"\xC3"), Close::NOT_UTF8),
            ([&[0x81][..], &[0xFF; 13]].concat(), Close::TOO_LARGE),
            ([frame(0x01, &half), frame(0x80, &half)[..8].to_vec()].concat(), Close::TOO_LARGE),
        ] {
            assert_eq!(read(&bytes, || 1), Err(close), "{:?}", &bytes[..2]);
        }
    }
}
