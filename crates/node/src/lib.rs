//! Wires the services of one node together. The server and the simulation both start nodes here.

mod frontend;
mod node;

pub use frontend::{Frontend, FrontendSettings};
pub use node::{Node, NodeSettings};
