//! Messages above NATS's `max_payload` travel in fragments.
//!
//! A fragment is a zero byte, which is no message's version, then the message's random id, the
//! fragment's offset and the message's length (eight bytes each, big-endian), and then its bytes.

use std::collections::VecDeque;

use bytes::{Buf, Bytes};

const MARK: u8 = 0;
const HEADER_BYTES: usize = 25;
/// Beyond either limit the oldest unfinished message is dropped. Its sender has probably died.
const MAX_UNFINISHED: usize = 256;
const MAX_UNFINISHED_BYTES: usize = 128 << 20;

/// The message itself if it fits in `limit` bytes, or else its fragments in order.
pub(super) fn split(message: Bytes, limit: usize, id: u64) -> Vec<Bytes> {
    if message.len() <= limit {
        return vec![message];
    }
    let size = limit.saturating_sub(HEADER_BYTES).max(1);
    let fragment = |(index, bytes): (usize, &[u8])| {
        let numbers = [id, (index * size) as u64, message.len() as u64].map(u64::to_be_bytes);
        [&[MARK], numbers.as_flattened(), bytes].concat().into()
    };
    message.chunks(size).enumerate().map(fragment).collect()
}

/// The unfinished messages of one subscription, by id and oldest first.
#[derive(Default)]
pub(super) struct Reassembly(VecDeque<(u64, Vec<u8>)>);

impl Reassembly {
    /// The message that `payload` is or completes. One that lacks a fragment is lost, as any may be.
    pub fn add(&mut self, mut payload: Bytes) -> Option<Bytes> {
        if payload.first() != Some(&MARK) || payload.len() < HEADER_BYTES {
            return Some(payload);
        }
        payload.advance(1);
        let [id, offset, length] = [(); 3].map(|()| payload.get_u64());
        let begun = self.0.iter().position(|(begun, _)| *begun == id);
        let (_, mut message) = begun.and_then(|at| self.0.remove(at)).unwrap_or_default();
        if message.len() as u64 != offset {
            return None;
        }
        message.extend_from_slice(&payload);
        if message.len() as u64 == length {
            return Some(message.into());
        }
        self.0.push_back((id, message));
        while self.0.len() > MAX_UNFINISHED || self.bytes() > MAX_UNFINISHED_BYTES {
            self.0.pop_front();
        }
        None
    }

    fn bytes(&self) -> usize {
        self.0.iter().map(|(_, message)| message.len()).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(length: u8) -> Bytes {
        (1..=length).collect()
    }

    fn join(fragments: impl IntoIterator<Item = Bytes>) -> Vec<Bytes> {
        let mut reassembly = Reassembly::default();
        fragments.into_iter().filter_map(|fragment| reassembly.add(fragment)).collect()
    }

    #[test]
    fn a_message_of_any_length_passes_whole_under_the_limit() {
        for length in 0..=200 {
            let fragments = split(message(length), 40, 7);
            assert!(fragments.iter().all(|fragment| fragment.len() <= 40));
            assert_eq!(join(fragments), [message(length)]);
        }
    }

    #[test]
    fn senders_may_interleave_and_a_lost_fragment_costs_only_its_message() {
        let [a, b, mut c] = [90, 89, 105].map(|length| split(message(length), 40, length.into()));
        c.remove(2);
        let mixed = (0..6).flat_map(|at| [&a, &b, &c].map(|fragments| fragments[at].clone()));
        assert_eq!(join(mixed), [message(90), message(89)]);
    }

    #[test]
    fn messages_that_are_never_finished_do_not_pile_up() {
        let mut reassembly = Reassembly::default();
        for id in 0..1000 {
            assert_eq!(reassembly.add(split(message(90), 40, id).remove(0)), None);
        }
        assert_eq!(reassembly.0.len(), MAX_UNFINISHED);
    }
}
