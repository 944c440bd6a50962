//! Each function takes any bytes, and panics if a parser does or if it breaks its own rules.
//!
//! Checksums are corrected first, since a fuzzer would seldom get past them.

#![allow(dead_code, reason = "of the borrowed modules, only what parses is called")]

mod cluster;
mod keys;
mod stored;
mod wire;

// These are private to crates that take long to build, and need nothing else of them.
#[path = "../../../crates/edge/src/addresses.rs"]
mod addresses;
#[path = "../../../gateway/src/close.rs"]
mod close;
#[path = "../../../crates/store/src/embedded/codec.rs"]
mod codec;
#[path = "../../../gateway/src/socket/framing.rs"]
mod framing;
#[path = "../../../crates/queries/src/paging.rs"]
mod paging;
#[path = "../../../crates/store/src/raw_key.rs"]
mod raw_key;
#[path = "../../../crates/store/src/embedded/segment.rs"]
mod segment;

// Likewise, from the bus.
#[path = "../../../crates/bus/src/nats/batch.rs"]
mod batch;
#[path = "../../../crates/bus/src/encoding.rs"]
mod encoding;
#[path = "../../../crates/bus/src/nats/entries.rs"]
mod entries;
#[path = "../../../crates/bus/src/nats/fragments.rs"]
mod fragments;
#[path = "../../../crates/bus/src/nats/liveness.rs"]
mod liveness;
#[path = "../../../crates/bus/src/messages/mod.rs"]
mod messages;
#[path = "../../../crates/bus/src/nats/renewal.rs"]
mod renewal;
#[path = "../../../crates/bus/src/roster.rs"]
mod roster;

use encoding::{Request, Topic};
use roster::{Role, Roster};

pub fn parser(name: &str) -> Option<fn(&[u8])> {
    Some(match name {
        "frames" => wire::frames,
        "requests" => wire::requests,
        "cursors" => wire::cursors,
        "page-tokens" => wire::page_tokens,
        "forwarded-for" => wire::forwarded_for,
        "key-sets" => keys::key_sets,
        "journal-parts" => cluster::journal_parts,
        "node-messages" => cluster::node_messages,
        "fragments" => cluster::fragments,
        "leases" => cluster::leases,
        "records" => stored::records,
        "log" => stored::log,
        "backups" => stored::backups,
        _ => return None,
    })
}
