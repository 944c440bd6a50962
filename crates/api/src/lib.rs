//! The path of a request, whether it came over a WebSocket or from the app's backend.
//!
//! [`Api`] checks a request against `--deny` and the border between tenants, and charges it to the
//! user's quota. A command then passes the before-send hook and goes to its lane. A read goes to
//! `tidings-queries` or `tidings-discovery`.

pub mod access;
mod attachments;
pub mod audit;
mod backend;
mod border;
mod counters;
mod deny;
mod hook;
pub mod import;
mod invite_codes;
mod own_messages;
mod quotas;
mod requests;
pub mod routes;
mod signals;
mod signer_clock;
mod watch;
mod writing;

pub use backend::{BackendApi, check_until};
pub use border::Border;
pub use counters::Counters;
pub use deny::{CHANNEL_BROWSE, DenyList};
pub use hook::BeforeSend;
pub use quotas::QuotaMeter;
pub use requests::{Answer, Api, Parts};
pub use signer_clock::SignerClock;
pub use watch::{AllowedWatch, OccupancyDetail, OccupancyLookup, WatchRules};
