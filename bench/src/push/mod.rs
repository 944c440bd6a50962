//! The workloads of push notifications, against services that the benchmark itself stands in for.

mod arrivals;
mod bare_client;
mod credentials;
mod devices;
mod lateness;
pub mod outage;
pub mod rate;
mod round;
mod service;
