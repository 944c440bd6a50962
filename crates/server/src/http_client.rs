//! The settings of the HTTP client that calls the app's own servers.

use std::{
    net::IpAddr,
    path::{Path, PathBuf},
};

use tidings_http_client::{HttpClient, Url};

use crate::exit::Exit;

#[derive(clap::Args)]
pub struct HttpClientArgs {
    /// PEM authorities to trust, in place of the system's, when calling your servers
    #[arg(long, env = "TIDINGS_BACKEND_CA", value_name = "FILE", help_heading = "Backend")]
    backend_ca: Option<PathBuf>,
    /// Hosts on a network that you trust, which may be called with http://. Loopback always may
    #[arg(long, env = "TIDINGS_ALLOW_PLAIN_HTTP", value_name = "HOST,…", value_delimiter = ',', value_parser = host, help_heading = "Backend")]
    allow_plain_http: Vec<String>,
}

impl HttpClientArgs {
    pub fn client(&self) -> anyhow::Result<HttpClient> {
        let Some(path) = &self.backend_ca else {
            let unusable =
                |cause| format!("{cause}; install the system's authorities, or give --backend-ca");
            return HttpClient::new(None).map_err(|cause| Exit::Usage.because(unusable(cause)));
        };
        HttpClient::new(self.authorities()?.as_deref()).map_err(|cause| unusable(path, &cause))
    }

    /// The PEM file of `--backend-ca`, if it is given.
    pub fn authorities(&self) -> anyhow::Result<Option<Vec<u8>>> {
        let read = |path: &PathBuf| std::fs::read(path).map_err(|cause| unusable(path, &cause));
        self.backend_ca.as_ref().map(read).transpose()
    }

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

fn unusable(authorities: &Path, cause: &dyn std::fmt::Display) -> anyhow::Error {
    Exit::Usage.because(format!("--backend-ca {}: {cause}", authorities.display()))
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
