//! Where PostgreSQL is and how to sign in.

use std::path::PathBuf;

use rustls::ClientConfig;
use tokio_postgres::{Config, config::SslMode};

use super::url::Url;
use crate::database::{DatabaseError, Keyspace, TlsFiles};

/// Each field is one flag of `tidings serve`. The URL can hold a password, so this is not `Debug`.
#[derive(Clone, Default)]
pub struct PostgresOptions {
    pub url: String,
    /// The name of the schema.
    pub keyspace: String,
    /// This and the files take the place of those in the URL.
    pub password: Option<String>,
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    /// The most connections to hold.
    pub connections: Option<usize>,
}

/// Checked options.
pub(super) struct Target {
    /// One for each host of the URL.
    pub hosts: Vec<Config>,
    /// `None` if no connection uses TLS.
    pub tls: Option<ClientConfig>,
    /// The name of the database in error messages.
    pub server: String,
}

impl PostgresOptions {
    /// Checks everything that needs no connection, including the TLS files.
    pub fn verify(&self) -> Result<(), DatabaseError> {
        self.target().map(drop)
    }

    pub(super) fn target(&self) -> Result<Target, DatabaseError> {
        Keyspace::check_name(&self.keyspace, "pg_")?;
        let url = Url::parse(&self.url).map_err(DatabaseError::Misconfigured)?;
        let files = TlsFiles {
            flags: ["--postgres-ca", "--postgres-cert", "--postgres-key"],
            ca: self.ca.clone().or(url.ca),
            cert: self.cert.clone().or(url.cert),
            key: self.key.clone().or(url.key),
        };
        let has_files = files.ca.is_some() || files.cert.is_some() || files.key.is_some();
        let ssl_mode = match url.ssl_mode {
            Some(SslMode::Disable) if has_files => {
                let conflict = "--postgres has sslmode=disable, but a TLS file is given too";
                return Err(DatabaseError::Misconfigured(conflict.into()));
            }
            Some(mode) => mode,
            None if url.is_local && !has_files => SslMode::Disable,
            None => SslMode::Require,
        };
        let mut hosts = url.hosts;
        for host in &mut hosts {
            host.ssl_mode(ssl_mode);
            if let Some(password) = &self.password {
                host.password(password);
            }
        }
        let tls = (ssl_mode != SslMode::Disable).then(|| files.client_config()).transpose()?;
        Ok(Target { hosts, tls, server: format!("PostgreSQL at {}", url.address) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_reached_without_tls_unless_the_url_says_so() {
        for (hosts, query, mode) in [
            ("127.0.0.1,[::1]:5433,localhost", "", SslMode::Disable),
            ("%2Frun%2Fpostgresql", "", SslMode::Disable),
            ("", "?host=/run/postgresql", SslMode::Disable),
            ("localhost", "?sslmode=verify-full", SslMode::Require),
            ("localhost", "?hostaddr=10.0.0.1", SslMode::Require),
            ("localhost,db.example", "", SslMode::Require),
            ("10.0.0.1", "?sslmode=disable", SslMode::Disable),
        ] {
            let url = format!("postgres://chat@{hosts}/chat{query}");
            let options = PostgresOptions { url, keyspace: "k".into(), ..Default::default() };
            let hosts = options.target().unwrap().hosts;
            assert!(hosts.iter().all(|host| host.get_ssl_mode() == mode), "{}", options.url);
        }
    }
}
