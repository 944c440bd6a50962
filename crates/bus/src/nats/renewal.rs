//! What a node writes to keep its lease.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::liveness::Entry;
use crate::{MESSAGE_VERSION, Node};

/// JSON, to which fields may only be added: every release must see every other one's nodes.
#[derive(Serialize, Deserialize)]
struct Renewal {
    messages: u8,
    #[serde(default)]
    generation: u32,
    node: Node,
    /// Since its sender joined, by a clock that only the sender can read.
    sent: Duration,
}

pub(super) fn write(node: Node, generation: u32, sent: Duration) -> Bytes {
    let renewal = Renewal { messages: MESSAGE_VERSION, generation, node, sent };
    serde_json::to_vec(&renewal).expect("it has no maps").into()
}

/// The entry under node `id`'s key, and when it was sent if it is a renewal, as a node of
/// `generation` sees it.
pub(super) fn read(
    id: u64,
    sequence: u64,
    at_ms: u64,
    value: &[u8],
    generation: u32,
) -> (Entry, Option<Duration>) {
    let entry = Entry { sequence, at_ms, id, node: None, is_foreign: false };
    // A node that leaves writes no value.
    let Ok(mut renewal) = serde_json::from_slice::<Renewal>(value) else { return (entry, None) };
    let is_foreign = renewal.messages != MESSAGE_VERSION;
    if is_foreign || renewal.generation != generation {
        // It stays on the roster for `health` to show, but could answer no request.
        renewal.node.roles.clear();
    }
    (Entry { node: Some(renewal.node), is_foreign, ..entry }, Some(renewal.sent))
}
