//! Each function takes any bytes, and panics if a parser does or if it breaks its own rules.
//!
//! Checksums are put right first, since a fuzzer would seldom get past them.

mod stored;
mod wire;

// These are private to crates that take long to build, and need nothing else of them.
#[allow(dead_code, reason = "only what parses is called")]
#[path = "../../gateway/src/connection/socket/close.rs"]
mod close;
#[allow(dead_code, reason = "only what parses is called")]
#[path = "../../store/src/embedded/codec.rs"]
mod codec;
#[allow(dead_code, reason = "only what parses is called")]
#[path = "../../gateway/src/connection/socket/framing.rs"]
mod framing;
#[allow(dead_code, reason = "only what parses is called")]
#[path = "../../gateway/src/dispatch/paging.rs"]
mod paging;

use close::Close;

pub fn parser(name: &str) -> Option<fn(&[u8])> {
    Some(match name {
        "frames" => wire::frames,
        "requests" => wire::requests,
        "cursors" => wire::cursors,
        "page-tokens" => wire::page_tokens,
        "records" => stored::records,
        "log" => stored::log,
        "backups" => stored::backups,
        _ => return None,
    })
}
