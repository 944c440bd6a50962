//! Upgrades from one release to the next.

mod data_migrations;
mod first_release;
mod interrupt;
mod rolling;
