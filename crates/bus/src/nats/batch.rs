//! All calls or replies that wait for one destination travel in one message.

use std::{collections::HashMap, hash::Hash};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// The default of NATS, headers included, and the least that will do.
pub(super) const MAX_PAYLOAD: usize = 1 << 20;
/// More than the encoding adds to a call or a reply, and to a message.
const OVERHEAD: usize = 32;

#[derive(Serialize, Deserialize)]
pub(super) struct Batch {
    pub caller: u64,
    /// With rising ids.
    pub calls: Vec<(u64, Bytes)>,
}

/// A call's id, and `None` if the owner dropped it.
pub(super) type Reply = (u64, Option<Bytes>);

/// As few messages as will hold the items, keeping the order of those for each destination.
pub(super) fn pack<To: Copy + Eq + Hash, T>(
    items: Vec<(To, T)>,
    bytes: impl Fn(&T) -> usize,
) -> Vec<(To, Vec<T>)> {
    let mut messages: Vec<(To, Vec<T>)> = Vec::new();
    let mut open = HashMap::new();
    for (to, item) in items {
        let bytes = bytes(&item) + OVERHEAD;
        match open.get_mut(&to) {
            Some((place, used)) if *used + bytes <= MAX_PAYLOAD => {
                *used += bytes;
                let (_, items): &mut (To, Vec<T>) = &mut messages[*place];
                items.push(item);
            }
            _ => {
                open.insert(to, (messages.len(), OVERHEAD + bytes));
                messages.push((to, vec![item]));
            }
        }
    }
    messages
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encoding::encode;

    #[test]
    fn items_share_messages_in_order_as_far_as_they_fit() {
        let items = vec![('a', 400_000), ('b', 1), ('a', 400_001), ('a', 400_002), ('a', 2)];
        assert_eq!(
            pack(items, |bytes| *bytes),
            [('a', vec![400_000, 400_001]), ('b', vec![1]), ('a', vec![400_002, 2])]
        );
    }

    #[test]
    fn items_that_fit_alone_are_never_packed_into_a_message_that_does_not() {
        const MAX_BYTES: usize = MAX_PAYLOAD - 2 * OVERHEAD;
        for (count, bytes) in [(2, MAX_BYTES), (3, MAX_BYTES / 2 - 16), (80_000, 1)] {
            let calls = vec![((), (u64::MAX, Bytes::from(vec![0; bytes]))); count];
            for ((), calls) in pack(calls, |(_, request)| request.len()) {
                assert!(encode(&Batch { caller: u64::MAX, calls }).len() <= MAX_PAYLOAD);
            }
        }
    }
}
