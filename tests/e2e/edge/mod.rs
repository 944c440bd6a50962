//! TLS, origins, limits per address and proxies. Clients differ by their address in 127.0.0.0/8.

mod authority;
mod limits;
mod nginx;
mod settings;
mod tls;
mod visitor;

use std::{fs, path::Path};

use crate::support::Deployment;

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)).unwrap()
}

fn refusals(server: &Deployment, reason: &str) -> u64 {
    server.metric(&format!(r#"tidings_edge_refusals_total{{reason="{reason}"}}"#))
}

/// How often `text` is in the log, once it is there at all.
#[track_caller]
fn logged(server: &Deployment, text: &str) -> usize {
    crate::support::eventually(&format!("the log says {text:?}"), || {
        server.output().contains(text)
    });
    server.output().matches(text).count()
}
