//! Where the database is and how to sign in, checked before anything connects.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use super::ScyllaError::{self, Misconfigured};

/// Each field is one flag of `tidings serve`.
#[derive(Clone, Default)]
pub struct ScyllaOptions {
    /// `HOST:PORT`. One that answers is enough: it names the others.
    pub nodes: Vec<String>,
    pub keyspace: String,
    pub user: Option<String>,
    pub password: Option<String>,
    /// Any of `ca`, `cert` and `key` turns it on too.
    pub tls: bool,
    /// PEM. Without it, the system's authorities are trusted.
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    /// Needed only where there are several.
    pub datacenter: Option<String>,
    /// For a new keyspace. The default is three, or every node of a smaller database on loopback.
    pub replication: Option<usize>,
    /// Accepts a database that acknowledges writes before it has synced them.
    pub allow_unsynced: bool,
}

/// Leaves out the nodes too, since a mistaken one may be a URL with a password in it.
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
    /// Checks all that needs no connection, the files included.
    pub fn verify(&self) -> Result<(), ScyllaError> {
        self.check().and_then(|()| self.tls_config()).map(drop)
    }

    pub(super) fn check(&self) -> Result<(), ScyllaError> {
        let problem = if self.nodes.is_empty() || !self.nodes.iter().all(|node| is_address(node)) {
            "--scylla takes nodes as HOST:PORT, such as 127.0.0.1:9042".into()
        } else if !is_keyspace(&self.keyspace) {
            format!(
                "--keyspace {:?} is not allowed: use 1 to 48 of a-z, 0-9 and _, \
                 starting with a letter and not with \"system\"",
                self.keyspace
            )
        } else if self.user.is_some() != self.password.is_some() {
            "give both --scylla-user and --scylla-password, or neither".into()
        } else if self.cert.is_some() != self.key.is_some() {
            "give both --scylla-cert and --scylla-key, or neither".into()
        } else if self.replication == Some(0) {
            "--replication must be 1 or more".into()
        } else {
            return Ok(());
        };
        Err(Misconfigured(problem))
    }

    /// What messages call the server.
    pub(super) fn server(&self) -> String {
        format!("the database at {}", self.nodes.join(","))
    }

    /// Quoted, so that it may be a reserved word.
    pub(super) fn keyspace_in_cql(&self) -> String {
        format!("\"{}\"", self.keyspace)
    }

    pub(super) fn uses_tls(&self) -> bool {
        self.tls || self.ca.is_some() || self.cert.is_some()
    }

    pub(super) fn tls_config(&self) -> Result<Option<Arc<ClientConfig>>, ScyllaError> {
        if !self.uses_tls() {
            return Ok(None);
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &self.ca {
            Some(path) => certificates("--scylla-ca", path)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .map_err(|cause| Misconfigured(format!("cannot use --scylla-tls: {cause}")))?
            .with_root_certificates(roots);
        let Some((cert, key)) = self.cert.as_ref().zip(self.key.as_ref()) else {
            return Ok(Some(builder.with_no_client_auth().into()));
        };
        let chain = certificates("--scylla-cert", cert)?;
        // The parser's own errors quote the file.
        let secret = PrivateKeyDer::from_pem_slice(&read("--scylla-key", key)?)
            .map_err(|_| unusable("--scylla-key", key, "it holds no unencrypted PEM key"))?;
        let config = builder.with_client_auth_cert(chain, secret).map_err(|cause| {
            unusable("--scylla-key", key, format!("it does not fit --scylla-cert ({cause})"))
        })?;
        Ok(Some(config.into()))
    }
}

fn is_address(node: &str) -> bool {
    node.rsplit_once(':').is_some_and(|(host, port)| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-_:[]%".contains(c);
        !host.is_empty() && host.chars().all(is_plain) && port.parse::<u16>().is_ok()
    })
}

fn is_keyspace(name: &str) -> bool {
    name.len() <= 48
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'))
        && !name.starts_with("system")
}

fn certificates(flag: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, ScyllaError> {
    match CertificateDer::pem_slice_iter(&read(flag, path)?).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(found),
        _ => Err(unusable(flag, path, "it holds no PEM certificate")),
    }
}

fn read(flag: &str, path: &Path) -> Result<Vec<u8>, ScyllaError> {
    std::fs::read(path).map_err(|cause| unusable(flag, path, cause))
}

fn unusable(flag: &str, path: &Path, cause: impl fmt::Display) -> ScyllaError {
    Misconfigured(format!("cannot use {flag} {}: {cause}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_keyspace_name_cannot_carry_cql() {
        for name in ["tidings", "table", "a_1", &"a".repeat(48)] {
            assert!(is_keyspace(name), "{name}");
        }
        for name in ["", "A", "1a", "a\"", "a;b", "a.b", "é", "system_auth", &"a".repeat(49)] {
            assert!(!is_keyspace(name), "{name}");
        }
    }

    #[test]
    fn a_node_is_a_host_and_a_port() {
        assert!(["db-1.example:9042", "10.0.0.1:1", "[::1]:9042"].into_iter().all(is_address));
        assert!(!["db", ":1", "db:99999", "cql://db:1", "a:b@db:1"].into_iter().any(is_address));
    }
}
