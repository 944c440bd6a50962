//! Pictures and video: their formats, their thumbnails and the removal of their location data.
//!
//! The server aborts on a panic, so it only tells formats apart. An [`Inspector`] leaves all parsing and decoding to a
//! child process, which runs [`run_child`].

mod child;
mod confinement;
mod format;
mod inspection;
mod inspector;
mod location;
mod patch;
mod preview;
mod priority;
mod remote;
mod source;
#[cfg(test)]
mod tests;
mod wire;

pub use child::run_child;
pub use format::{Format, SNIFF_BYTES};
pub use inspection::{Failure, Inspection, Preview, Task};
pub use inspector::Inspector;
pub use patch::Patch;
