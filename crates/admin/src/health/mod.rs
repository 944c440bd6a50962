//! Whether a node can do its job, and if not, why.

mod metrics;
mod node;
mod problems;
mod report;
mod watchdog;

pub use metrics::NodeCollector;
pub use node::NodeHealth;
pub use report::report;
pub use watchdog::Watchdog;
