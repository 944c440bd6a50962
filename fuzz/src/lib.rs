//! Each function takes any bytes, and panics if a parser does or if it breaks its own rules.
//!
//! Checksums are put right first, since a fuzzer would seldom get past them.

#![allow(dead_code, reason = "of the borrowed modules, only what parses is called")]

mod keys;
mod stored;
mod wire;

// These are private to crates that take long to build, and need nothing else of them.
#[path = "../../gateway/src/edge/addresses.rs"]
mod addresses;
#[path = "../../gateway/src/connection/socket/close.rs"]
mod close;
#[path = "../../store/src/embedded/codec.rs"]
mod codec;
#[path = "../../gateway/src/connection/socket/framing.rs"]
mod framing;
#[path = "../../gateway/src/dispatch/paging.rs"]
mod paging;
#[path = "../../store/src/embedded/segment.rs"]
mod segment;

use close::Close;

pub fn parser(name: &str) -> Option<fn(&[u8])> {
    Some(match name {
        "frames" => wire::frames,
        "requests" => wire::requests,
        "cursors" => wire::cursors,
        "page-tokens" => wire::page_tokens,
        "forwarded-for" => wire::forwarded_for,
        "key-sets" => keys::key_sets,
        "records" => stored::records,
        "log" => stored::log,
        "backups" => stored::backups,
        _ => return None,
    })
}
