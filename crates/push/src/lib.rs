//! Push notifications: a user's devices, and what each is sent.
//!
//! A device has at most one notification for each conversation. A job brings that one up to date:
//! it shows the newest message that should notify the user, or clears what has been read or deleted.
//! `tidings-notifier` queues the jobs, and `tidings-push-services` makes the calls.

mod attempt;
mod content;
mod decide;
mod devices;
mod ledger;
mod metrics;
mod pace;
mod plan;
mod restraint;
mod search;
mod sender;
mod transport;

pub use sender::{Parts, Push, Settings};
pub use transport::{interest, serve};
