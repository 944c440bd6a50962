//! The workloads of files.

pub mod downloads;
mod http;
pub mod large_file;
mod nginx;
mod photo;
pub mod photos;
mod sender;

pub use sender::server_flags;
