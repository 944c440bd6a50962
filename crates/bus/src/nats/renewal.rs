//! What a node writes to keep its lease.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tidings_schema::format::{BASELINE, NEWEST};

use super::liveness::Entry;
use crate::roster::Node;

/// JSON, to which fields may only be added: every release must see every other one's nodes.
#[derive(Serialize, Deserialize)]
struct Renewal {
    /// The lowest version of messages that the node reads and writes.
    #[serde(rename = "messages")]
    baseline: u8,
    /// The highest version that it reads. The first release has only one, and leaves this out.
    newest: Option<u8>,
    #[serde(default)]
    generation: u32,
    node: Node,
    /// Since its sender joined, by a clock that only the sender can read.
    sent: Duration,
}

pub(super) fn write(node: Node, generation: u32, sent: Duration) -> Bytes {
    let renewal = Renewal { baseline: BASELINE, newest: Some(NEWEST), generation, node, sent };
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
    let entry = Entry { sequence, at_ms, id, node: None, is_incompatible: false, format: None };
    // A node that leaves writes no value.
    let Ok(mut renewal) = serde_json::from_slice::<Renewal>(value) else { return (entry, None) };
    let newest = renewal.newest.unwrap_or(renewal.baseline);
    let is_incompatible = newest < BASELINE || NEWEST < renewal.baseline;
    let is_peer = !is_incompatible && renewal.generation == generation;
    if !is_peer {
        // It stays on the roster for `health` to show, but could answer no request.
        renewal.node.roles.clear();
        renewal.node.search = None;
    }
    let format = is_peer.then_some(newest);
    (Entry { node: Some(renewal.node), is_incompatible, format, ..entry }, Some(renewal.sent))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::roster::Role;

    #[test]
    fn nodes_work_together_if_their_ranges_of_versions_overlap() {
        for (baseline, newest, format) in [
            (1, None, None),
            (BASELINE, Some(NEWEST), Some(NEWEST)),
            (BASELINE - 1, Some(BASELINE), Some(BASELINE)),
            (NEWEST, Some(NEWEST + 5), Some(NEWEST + 5)),
            (NEWEST + 1, Some(NEWEST + 5), None),
        ] {
            let roles = ["Delivery", "OfALaterRelease"];
            let node =
                json!({"id": 9, "name": "n", "version": "9", "roles": roles, "started_at": 0});
            let sent = Duration::ZERO;
            let renewal =
                json!({"messages": baseline, "newest": newest, "node": node, "sent": sent});
            let (entry, _) = read(9, 1, 0, renewal.to_string().as_bytes(), 0);
            assert_eq!((entry.format, entry.is_incompatible), (format, format.is_none()));
            assert_eq!(entry.node.unwrap().roles, Vec::from_iter(format.map(|_| Role::Delivery)));
        }
    }
}
