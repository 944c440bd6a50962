//! Where the database is and how to sign in.

use std::{fmt, path::PathBuf};

/// Each field is one flag of `tidings serve`.
#[derive(Clone, Default)]
pub struct ScyllaOptions {
    /// Each is `HOST:PORT`. One that answers is enough, since it names the others.
    pub nodes: Vec<String>,
    pub keyspace: String,
    pub user: Option<String>,
    pub password: Option<String>,
    /// Setting `ca`, `cert` or `key` also turns TLS on.
    pub tls: bool,
    /// A PEM file. Without it, the system's authorities are trusted.
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    /// Needed only if the database has several data centers.
    pub datacenter: Option<String>,
    /// The replication factor of a new keyspace. The default is three, or every node of a smaller
    /// database on loopback.
    pub replication: Option<usize>,
    /// Accepts a database that acknowledges writes before it has synced them.
    pub allow_unsynced: bool,
}

/// Omits the nodes as well as the password, since a mistyped node may be a URL with a password in
/// it.
impl fmt::Debug for ScyllaOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScyllaOptions")
            .field("keyspace", &self.keyspace)
            .field("user", &self.user)
            .field("tls", &self.uses_tls())
            .finish_non_exhaustive()
    }
}

impl ScyllaOptions {
    /// The name of the database in error messages.
    pub(super) fn server(&self) -> String {
        format!("the database at {}", self.nodes.join(","))
    }

    /// Quoted, so that it may be a reserved word.
    pub(super) fn keyspace_in_cql(&self) -> String {
        format!("\"{}\"", self.keyspace)
    }

    pub(super) fn uses_tls(&self) -> bool {
        self.tls || self.ca.is_some() || self.cert.is_some() || self.key.is_some()
    }
}
