/// Why a cluster's database cannot be set up. It never holds a secret.
#[derive(Clone, Debug, thiserror::Error)]
pub enum DatabaseError {
    /// The options are wrong, or do not fit the server.
    #[error("{0}")]
    Misconfigured(String),
    /// Trying again later may work.
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Unauthorized(String),
    /// The server or the keyspace is not one that this release can use.
    #[error("{0}")]
    Incompatible(String),
}
