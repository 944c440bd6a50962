//! What the server and its child say to each other.
//!
//! The server sends a `Task`, and the child sends `Report`s. Each is a frame: a 32-bit length and then postcard. The
//! answer to a `Report::Read` is the bare bytes.

use std::{io, ops::Range};

use serde::{Deserialize, Serialize};

use crate::inspection::{Failure, Inspection};

/// The most that a child may ask for at once.
pub const MAX_READ_BYTES: u64 = 1 << 20;
/// This holds a thumbnail that does not compress, and the most patches that a file may have.
pub const MAX_FRAME_BYTES: u32 = 4 << 20;
/// The child's exit code after a panic. An abort would look the same as a failed allocation.
pub const PANICKED: i32 = 70;

#[derive(Serialize, Deserialize)]
pub enum Report {
    Read(Range<u64>),
    Done(Result<Inspection, Failure>),
}

pub fn frame(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let body = postcard::to_stdvec(value).map_err(io::Error::other)?;
    let length = u32::try_from(body.len()).map_err(io::Error::other)?;
    Ok([&length.to_be_bytes(), body.as_slice()].concat())
}
