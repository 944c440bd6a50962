//! Validates the options and loads their TLS files, before anything connects.

use std::{fmt, path::Path, sync::Arc};

use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use super::{
    error::ScyllaError::{self, Misconfigured},
    options::ScyllaOptions,
};

impl ScyllaOptions {
    /// Checks everything that needs no connection, including the TLS files.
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
        // Drop the parser's error, which would quote the key file.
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
