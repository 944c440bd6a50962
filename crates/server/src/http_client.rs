//! The settings of the HTTP client that calls the app's own servers.

use std::{cell::OnceCell, net::IpAddr, path::PathBuf};

use tidings_http_client::{HttpClient, Url};
use tidings_reload::{Inputs, KeySet, Live, Reloader};

use crate::{exit::Exit, reload::usage};

pub const BACKEND_CA: &str = "--backend-ca";
const AUTHORITIES: KeySet = KeySet { label: "backend_ca", name: "the backend's authorities" };

#[derive(Clone, clap::Args)]
pub struct HttpClientArgs {
    /// PEM authorities to trust, in place of the system's, when calling your servers
    #[arg(long, env = "TIDINGS_BACKEND_CA", value_name = "FILE", help_heading = "Backend")]
    pub backend_ca: Option<PathBuf>,
    /// Hosts on a network that you trust, which may be called with http://. Loopback always may
    #[arg(long, env = "TIDINGS_ALLOW_PLAIN_HTTP", value_name = "HOST,…", value_delimiter = ',', value_parser = host, help_heading = "Backend")]
    allow_plain_http: Vec<String>,
}

impl HttpClientArgs {
    /// Checked here and not by clap, whose error would show a URL that may hold a secret.
    pub fn url(&self, flag: &str, text: &str) -> anyhow::Result<Url> {
        let url = Url::parse(text.trim()).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            Exit::Usage.because(format!("{flag} must be an http:// or https:// URL"))
        })?;
        let host = url.host_str().unwrap_or_default();
        let is_safe = is_loopback(host) || self.allow_plain_http.iter().any(|one| one == host);
        if url.scheme() == "http" && !is_safe {
            return Err(Exit::Usage.because(format!(
                "{flag} is plain http://, which anybody on the way can read and alter. \
                 Use https://, or if you trust that network, list the host in --allow-plain-http"
            )));
        }
        Ok(url)
    }
}

/// The client that webhooks, the hook and the JWKS share. It is built only if one of them is on, so
/// that a system without authorities can still start.
pub struct SharedClient<'a> {
    pub args: &'a HttpClientArgs,
    reloader: &'a Reloader,
    client: OnceCell<Live<HttpClient>>,
}

impl<'a> SharedClient<'a> {
    pub fn new(args: &'a HttpClientArgs, reloader: &'a Reloader) -> Self {
        Self { args, reloader, client: OnceCell::new() }
    }

    pub fn get(&self) -> anyhow::Result<Live<HttpClient>> {
        if let Some(client) = self.client.get() {
            return Ok(client.clone());
        }
        let client = self.reloader.follow(AUTHORITIES, load_client).map_err(usage)?;
        Ok(self.client.get_or_init(|| client).clone())
    }
}

fn load_client(inputs: &mut Inputs) -> Result<HttpClient, String> {
    let Some(path) = inputs.path(BACKEND_CA) else {
        return HttpClient::new(None).map_err(|cause| {
            format!("{cause}; install the system's authorities, or give {BACKEND_CA}")
        });
    };
    HttpClient::new(Some(inputs.authorities(BACKEND_CA, &path)?.as_bytes()))
        .map_err(|cause| format!("{BACKEND_CA} {}: {cause}", path.display()))
}

fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// Normalizes a host, so that it compares equal to the host of a parsed URL.
fn host(text: &str) -> Result<String, &'static str> {
    // The appended port parses as the port only if the text has no scheme, port or path.
    let url = Url::parse(&format!("http://{}:1", text.trim())).ok();
    let host = url.as_ref().filter(|url| url.port() == Some(1)).and_then(Url::host_str);
    host.map(str::to_owned).ok_or("expected only a host, such as app.internal or 10.0.0.5")
}
