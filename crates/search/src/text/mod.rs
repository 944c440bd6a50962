//! The rules of matching text. Nothing here does I/O.

pub mod content;
pub mod highlights;
pub mod query;
pub mod words;
