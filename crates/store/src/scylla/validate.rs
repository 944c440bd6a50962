//! Validates the options and loads their TLS files, before anything connects.

use std::sync::Arc;

use rustls::ClientConfig;

use super::options::ScyllaOptions;
use crate::database::{
    DatabaseError::{self, Misconfigured},
    Keyspace, TlsFiles,
};

impl ScyllaOptions {
    /// Checks everything that needs no connection, including the TLS files.
    pub fn verify(&self) -> Result<(), DatabaseError> {
        self.check().and_then(|()| self.tls_config()).map(drop)
    }

    pub(super) fn check(&self) -> Result<(), DatabaseError> {
        let problem = if self.nodes.is_empty() || !self.nodes.iter().all(|node| is_address(node)) {
            "--scylla takes nodes as HOST:PORT, such as 127.0.0.1:9042"
        } else if self.user.is_some() != self.password.is_some() {
            "give both --scylla-user and --scylla-password, or neither"
        } else if self.replication == Some(0) {
            "--replication must be 1 or more"
        } else {
            return Keyspace::check_name(&self.keyspace, "system");
        };
        Err(Misconfigured(problem.into()))
    }

    pub(super) fn tls_config(&self) -> Result<Option<Arc<ClientConfig>>, DatabaseError> {
        let (ca, cert, key) = (self.ca.clone(), self.cert.clone(), self.key.clone());
        let files =
            TlsFiles { flags: ["--scylla-ca", "--scylla-cert", "--scylla-key"], ca, cert, key };
        self.uses_tls().then(|| files.client_config().map(Arc::new)).transpose()
    }
}

fn is_address(node: &str) -> bool {
    node.rsplit_once(':').is_some_and(|(host, port)| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-_:[]%".contains(c);
        !host.is_empty() && host.chars().all(is_plain) && port.parse::<u16>().is_ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_is_a_host_and_a_port() {
        assert!(["db-1.example:9042", "10.0.0.1:1", "[::1]:9042"].into_iter().all(is_address));
        assert!(!["db", ":1", "db:99999", "cql://db:1", "a:b@db:1"].into_iter().any(is_address));
    }
}
