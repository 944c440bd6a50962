//! The settings for TLS, allowed origins, proxies and the limits per address.

use std::{
    net::SocketAddr,
    num::NonZeroU32,
    path::PathBuf,
    str::FromStr,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use tidings_edge::{Certificate, Edge, EdgeSettings, Network, OriginPattern, Tls};
use tidings_idgen::Clock;
use tidings_protocol::{Quota, Rate};
use tidings_reload::{KeySet, Reloader};

use crate::{exit::Exit, parse::address, reload::usage};

#[derive(clap::Args)]
pub struct EdgeArgs {
    /// The PEM certificate chain that makes the client listener speak TLS. Reloaded when it changes
    #[arg(long, env = "TIDINGS_TLS_CERT", value_name = "FILE", help_heading = "Edge")]
    tls_cert: Option<PathBuf>,
    /// The PEM private key of --tls-cert
    #[arg(long, env = "TIDINGS_TLS_KEY", value_name = "FILE", help_heading = "Edge")]
    tls_key: Option<PathBuf>,
    /// Where the admin listener's routes are also served over TLS, with --tls-cert
    #[arg(long, env = "TIDINGS_ADMIN_TLS_LISTEN", value_name = "ADDR", value_parser = address, help_heading = "Edge")]
    pub admin_tls_listen: Option<SocketAddr>,
    /// The sites whose pages may connect, such as https://app.example.com or https://*.example.com
    #[arg(long, env = "TIDINGS_ALLOWED_ORIGINS", default_value = "*", value_name = "ORIGIN,…", value_delimiter = ',', value_parser = item::<OriginPattern>, help_heading = "Edge")]
    allowed_origins: Vec<Option<OriginPattern>>,
    /// The addresses or ranges of the proxies whose X-Forwarded-For is believed
    #[arg(long, env = "TIDINGS_TRUSTED_PROXIES", value_name = "CIDR,…", value_delimiter = ',', value_parser = item::<Network>, help_heading = "Edge")]
    trusted_proxies: Vec<Option<Network>>,
    /// How many connections one address may hold on this node. IPv6 counts by /64
    #[arg(
        long,
        env = "TIDINGS_CONNECTIONS_PER_ADDRESS",
        default_value = "1000",
        value_name = "N",
        help_heading = "Edge"
    )]
    connections_per_address: NonZeroU32,
    /// How fast one address may open connections on this node
    #[arg(
        long,
        env = "TIDINGS_HANDSHAKE_RATE",
        default_value = "50/s",
        value_name = "RATE",
        help_heading = "Edge"
    )]
    handshake_rate: Rate,
    /// How many connections one address may open at once
    #[arg(
        long,
        env = "TIDINGS_HANDSHAKE_BURST",
        default_value = "1000",
        value_name = "N",
        help_heading = "Edge"
    )]
    handshake_burst: NonZeroU32,
    /// The addresses or ranges to which the limits per address do not apply
    #[arg(long, env = "TIDINGS_EXEMPT_ADDRESSES", default_value = "127.0.0.1,::1", value_name = "CIDR,…", value_delimiter = ',', value_parser = item::<Network>, help_heading = "Edge")]
    exempt_addresses: Vec<Option<Network>>,
}

impl EdgeArgs {
    pub fn open(&self, reloader: &Reloader) -> anyhow::Result<Edge> {
        Ok(Edge::new(EdgeSettings {
            tls: self.tls(reloader)?,
            allowed_origins: non_blank(&self.allowed_origins),
            trusted_proxies: non_blank(&self.trusted_proxies),
            exempt_addresses: non_blank(&self.exempt_addresses),
            connections_per_address: self.connections_per_address,
            handshakes: Quota { rate: self.handshake_rate, burst: self.handshake_burst },
        }))
    }

    /// The flags' combination is checked here, because clap's `requires` ignores the settings file.
    fn tls(&self, reloader: &Reloader) -> anyhow::Result<Option<Tls>> {
        if self.tls_cert.is_none() && self.tls_key.is_none() {
            let mistake = "--admin-tls-listen needs --tls-cert and --tls-key";
            return self.admin_tls_listen.map_or(Ok(None), |_| Err(Exit::Usage.because(mistake)));
        }
        let in_use_until = AtomicU64::new(0);
        let certificate = reloader.follow(KeySet::TLS_CERTIFICATE, move |inputs| {
            let certificate = match (inputs.path("--tls-cert"), inputs.path("--tls-key")) {
                (Some(cert), Some(key)) => Certificate::load(inputs, &cert, &key),
                (Some(_), None) => Err("--tls-cert needs --tls-key".into()),
                (None, _) => Err("--tls-key needs --tls-cert".into()),
            }?;
            let expiry = inputs.validity("--tls-cert").map_or(u64::MAX, |dates| dates.not_after);
            let now = Clock::default().now_ms() / 1000;
            if expiry < now && now <= in_use_until.load(Relaxed) {
                return Err("--tls-cert: it has expired, and the one in use has not".into());
            }
            in_use_until.store(expiry, Relaxed);
            Ok(certificate)
        });
        Ok(Some(Tls::new(certificate.map_err(usage)?)))
    }
}

/// Returns `None` for a blank item, so that a list may be empty or end in a comma.
fn item<T: FromStr>(text: &str) -> Result<Option<T>, T::Err> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(str::parse).transpose()
}

fn non_blank<T: Clone>(items: &[Option<T>]) -> Vec<T> {
    items.iter().flatten().cloned().collect()
}
