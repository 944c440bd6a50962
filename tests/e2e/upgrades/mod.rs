//! Upgrades from one release to the next.
