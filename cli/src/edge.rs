//! The settings of the client listener's edge.

use tidings_gateway::Edge;

#[derive(clap::Args)]
pub struct EdgeArgs {}

impl EdgeArgs {
    pub fn open(&self) -> anyhow::Result<Edge> {
        Ok(Edge {})
    }
}
