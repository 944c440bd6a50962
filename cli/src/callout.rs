//! What all calls to the app's own servers share.

use std::path::PathBuf;

use tidings_callout::{Caller, Url};

use crate::exit::Exit;

#[derive(clap::Args)]
pub struct CalloutArgs {
    /// PEM authorities to trust, in place of the system's, when calling your servers
    #[arg(long, env = "TIDINGS_BACKEND_CA", value_name = "FILE", help_heading = "Backend")]
    backend_ca: Option<PathBuf>,
}

impl CalloutArgs {
    pub fn caller(&self) -> anyhow::Result<Caller> {
        let Some(path) = &self.backend_ca else {
            let unusable =
                |cause| format!("{cause}; install the system's authorities, or give --backend-ca");
            return Caller::new(None).map_err(|cause| Exit::Usage.because(unusable(cause)));
        };
        let unusable = |cause: &dyn std::fmt::Display| {
            Exit::Usage.because(format!("--backend-ca {}: {cause}", path.display()))
        };
        let pem = std::fs::read(path).map_err(|cause| unusable(&cause))?;
        Caller::new(Some(&pem)).map_err(|cause| unusable(&cause))
    }
}

/// Checked here and not by clap, whose error would show a URL that may hold a secret.
pub fn url(flag: &str, text: &str) -> anyhow::Result<Url> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Exit::Usage.because(format!("{flag} must be an http:// or https:// URL")))
}
