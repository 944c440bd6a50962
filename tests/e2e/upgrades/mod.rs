//! Upgrades from one release to the next.

pub mod data_migrations;
mod first_release;
mod interrupt;
mod rolling;
