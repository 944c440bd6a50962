//! Turns the messages in a lane's change log into notifications for their recipients.
//!
//! Push notifications and the webhooks `message.undelivered` and `message.unread` are each a
//! [`Transport`]. They share this way from the log to the call:
//!
//! 1. The intake reads the log, and never waits for a service. It finds the recipients of direct
//!    messages, mentions and small groups at once.
//! 2. Each larger group gets a fan-out. The groups take turns, a page of members at a time.
//! 3. The transport makes a job of each recipient. Jobs wait in queues, which are kept apart by
//!    service and priority, and which move to the store when they grow.
//! 4. Each priority of each service has its own calls in flight and its own circuit breaker.
//!
//! All that is left to do is stored with the position in the log once a second. So after a crash
//! a notification may be repeated, but none is lost.

mod audience;
mod backlog;
pub mod breaker;
mod intake;
mod notifier;
mod open_jobs;
mod recipient;
mod report;
mod rotation;
mod service;
mod spool;
mod transport;

pub use audience::{Candidate, Screened, screen};
pub use notifier::run;
pub use recipient::{RecipientRows, relation, silence_now};
pub use transport::{Outcome, Planned, Settings, Transport};
