//! The client's side of `tidings import`.
//!
//! [`read`] goes through all input and reports its problems, before anything is sent. Messages wait
//! in temporary files, sorted by conversation and time. [`compare`] looks for conflicts with
//! earlier imports. [`send`] then hands the messages to a server in batches,
//! and the server finds out which of them it has already.

mod archive;
mod batches;
mod collector;
mod compare;
mod crowding;
mod emoji;
mod history;
mod input;
mod jsonl;
mod links;
mod pairs;
mod problems;
mod send;
mod settings;
mod slack;
mod sorter;
mod summary;
mod text;
mod time;
mod user_map;

pub use compare::compare;
pub use history::History;
pub use input::read;
pub use problems::{Problem, Problems};
pub use send::{Server, send};
pub use settings::{Settings, SlackNames};
pub use summary::{Counts, Summary};
pub use time::{TimeZone, time_zone};
