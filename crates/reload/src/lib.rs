//! Keeps keys and certificates in step with their files, so that they change without a restart.
//!
//! A loader builds one set of keys from [`Inputs`], which note every setting and file that it reads.
//! The [`Reloader`] runs the loader again when one of those changes, and puts the result in a [`Live`].

mod certificate;
mod contents;
mod inputs;
mod live;
mod pem;
mod reloader;
mod source;
mod status;
#[cfg(test)]
mod tests;

pub use certificate::Validity;
pub use contents::text;
pub use inputs::{Inputs, Settings};
pub use live::Live;
pub use reloader::Reloader;
pub use source::{KeySet, Trigger};
pub use status::Status;
