//! A connection URL, as libpq and the hosted services write it.
//!
//! The driver parses most of it. It knows neither the TLS files nor the modes that verify, and it
//! cannot get past a host that accepts a connection and then says nothing.

use std::{net::IpAddr, path::PathBuf};

use percent_encoding::percent_decode_str;
use tokio_postgres::{
    Config,
    config::{Host, SslMode, TargetSessionAttrs},
};

/// It quotes nothing of the URL, since any part of a mistyped one may be the password.
const MALFORMED: &str = "--postgres takes a URL such as postgres://USER@HOST:5432/DATABASE. Give \
                         the password with --postgres-password, or percent-encode it";
const DEFAULT_PORT: u16 = 5432;

#[derive(Default)]
pub struct Url {
    pub hosts: Vec<Config>,
    /// The hosts, ports and database, for messages.
    pub address: String,
    /// Whether all hosts are this machine.
    pub is_local: bool,
    pub ssl_mode: Option<SslMode>,
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl Url {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.trim().split_once("://").ok_or(MALFORMED)?;
        let (login, rest) = rest.split_once('@').map_or(("", rest), |parts| parts);
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, database) = rest.split_once('/').unwrap_or((rest, ""));
        let is_postgres = matches!(&*scheme.to_lowercase(), "postgres" | "postgresql");
        // Settings that lack their `?` would be shown, and sent, as part of a name.
        let has_stray_setting = hosts.contains(['=', '&']) || database.contains(['=', '&']);
        if !is_postgres || has_stray_setting || login.is_empty() || text.matches('@').count() > 1 {
            return Err(MALFORMED.into());
        }
        let mut url = Self::default();
        let query = url.take_tls_settings(query)?;
        for host in hosts.split(',').map(str::trim) {
            let one = format!("postgres://{login}@{host}/{database}?{query}");
            let mut config: Config = one.parse().map_err(|_| MALFORMED)?;
            if config.get_hosts().is_empty() {
                return Err(MALFORMED.into());
            }
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
            if config.get_application_name().is_none() {
                config.application_name("tidings");
            }
            url.hosts.push(config);
        }
        let addresses: Vec<_> = url.hosts.iter().flat_map(addresses).collect();
        url.address = format!("{}/{}", addresses.join(","), database.escape_debug());
        url.is_local = url.hosts.iter().all(is_local);
        Ok(url)
    }

    /// Returns the rest of the query, which the driver knows.
    fn take_tls_settings(&mut self, query: &str) -> Result<String, String> {
        let mut rest = Vec::new();
        for setting in query.split('&').filter(|setting| !setting.is_empty()) {
            let (name, value) = setting.split_once('=').ok_or(MALFORMED)?;
            let value = percent_decode_str(value).decode_utf8().map_err(|_| MALFORMED)?;
            match name {
                "sslmode" => self.ssl_mode = Some(ssl_mode(&value)?),
                "sslrootcert" if value == "system" => {
                    self.ssl_mode.get_or_insert(SslMode::Require);
                }
                "sslrootcert" => self.ca = Some((*value).into()),
                "sslcert" => self.cert = Some((*value).into()),
                "sslkey" => self.key = Some((*value).into()),
                _ if format!("postgres://?{setting}").parse::<Config>().is_ok() => {
                    rest.push(setting);
                }
                _ => return Err(format!("--postgres has an unknown or wrong setting {name:?}")),
            }
        }
        Ok(rest.join("&"))
    }
}

/// With TLS, the certificate and its host name are always verified.
fn ssl_mode(name: &str) -> Result<SslMode, &'static str> {
    match &*name.to_lowercase() {
        "disable" => Ok(SslMode::Disable),
        "allow" | "prefer" => Ok(SslMode::Prefer),
        "require" | "verify-ca" | "verify-full" => Ok(SslMode::Require),
        _ => Err("sslmode in --postgres takes disable, prefer, require or verify-full"),
    }
}

fn addresses(config: &Config) -> impl Iterator<Item = String> {
    let port = config.get_ports().last().copied().unwrap_or(DEFAULT_PORT);
    config.get_hosts().iter().map(move |host| match host {
        Host::Tcp(name) => format!("{}:{port}", name.escape_debug()),
        Host::Unix(folder) => format!("{folder:?}:{port}"),
    })
}

fn is_local(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local)
        && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_from_a_hosted_service_is_taken_as_it_is() {
        let text = " PostgreSQL://chat:a%40b/c?d@one.example:6543, two.example/app\
                    ?sslmode=verify-full&sslrootcert=/etc/my%20ca.pem&channel_binding=require\r\n";
        let url = Url::parse(text).unwrap();
        assert_eq!(url.address, "one.example:6543,two.example:5432/app");
        assert_eq!((url.ssl_mode, url.ca), (Some(SslMode::Require), Some("/etc/my ca.pem".into())));
        assert!(url.hosts.iter().all(|host| host.get_password() == Some(b"a@b/c?d")));
    }

    #[test]
    fn a_mistake_is_named_without_the_password() {
        for (text, words) in [
            ("host=db password=hunter2", "takes a URL"),
            ("mysql://chat:hunter2@db/app", "takes a URL"),
            ("postgres://chat:x@hunter2@db/app", "percent-encode"),
            ("postgres://chat:x@y?hunter2=1@db/app", "percent-encode"),
            ("postgres://chat@db/app&password=hunter2", "takes a URL"),
            ("postgres://chat@db;password=hunter2", "takes a URL"),
            ("postgres://chat:hunter2/app", "takes a URL"),
            ("postgres://chat:hunter2@/app", "takes a URL"),
            ("postgres://chat:hunter2@db:port/app", "takes a URL"),
            ("postgres://chat:hunter2@db/app?sslmode=on", "verify-full"),
            ("postgres://chat:hunter2@db/app?pgbouncer=true", "\"pgbouncer\""),
        ] {
            let error = Url::parse(text).err().unwrap();
            assert!(error.contains(words) && !error.contains("hunter2"), "{text}: {error}");
        }
    }
}
