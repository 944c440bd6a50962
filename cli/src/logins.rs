//! The settings that say which tokens are good.

#[derive(clap::Args)]
pub struct LoginArgs {}
