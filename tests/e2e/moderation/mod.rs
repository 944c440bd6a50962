//! Reports, timeouts, bans and slow mode.

mod reports;
mod restrictions;
mod waiting;
