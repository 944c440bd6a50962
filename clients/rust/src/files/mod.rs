//! Sending and fetching files. Their bytes go by HTTP, beside the socket.

mod download;
mod http;
mod new_file;
mod save;
mod send;
mod upload;

pub use download::MessageFile;
pub(crate) use http::Http;
pub use new_file::{NewFile, Progress};
