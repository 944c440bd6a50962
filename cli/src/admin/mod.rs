//! The commands that talk to a running server's admin API.

pub mod health;
pub mod quota;

use std::time::Duration;

use anyhow::anyhow;
use serde::{Serialize, de::DeserializeOwned};
use tidings_protocol::{Error, ErrorCode, frame::encode};

use crate::{
    exit::{self, Exit},
    keys::{Key, KeySource},
};

/// Longer than the server waits for a lane.
const PATIENCE: Duration = Duration::from_secs(15);
const ANSWER_BYTES: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Server {
    /// The server's admin listener [default: where --admin-listen is set to, or http://127.0.0.1:7401]
    #[arg(long, env = "TIDINGS_ADMIN", value_name = "URL")]
    admin: Option<String>,
    #[arg(long, env = "TIDINGS_ADMIN_LISTEN", default_value = "127.0.0.1:7401", hide = true)]
    admin_listen: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    keys: KeySource,
}

impl Server {
    /// A GET without a body, a POST with one.
    fn call<T: DeserializeOwned>(
        &self,
        route: &str,
        body: Option<&impl Serialize>,
    ) -> anyhow::Result<T> {
        let base = self.admin.as_ref().unwrap_or(&self.admin_listen).trim().trim_end_matches('/');
        let base = if base.contains("://") { base.to_owned() } else { format!("http://{base}") };
        let (url, authorization) =
            (format!("{base}/v1/admin/{route}"), format!("Bearer {}", self.keys.get(Key::ApiKey)?));
        // No proxy and no redirect: the key goes to this address alone.
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .timeout_global(Some(PATIENCE));
        let agent = config.proxy(None).max_redirects(0).build().new_agent();
        let sent = match body {
            Some(body) => agent.post(&url).header("authorization", authorization).send_json(body),
            None => agent.get(&url).header("authorization", authorization).call(),
        };
        let mut response = sent.map_err(|cause| match cause {
            ureq::Error::BadUri(_) | ureq::Error::Http(_) | ureq::Error::TlsRequired => Exit::Usage
                .because(format!(
                    "--admin must be a URL such as http://127.0.0.1:7401, not {base:?}"
                )),
            cause => Exit::Unreachable.because(format!(
                "cannot reach {base}: {cause}; is the server running, and --admin right?"
            )),
        })?;
        let status = response.status();
        let text = response.body_mut().with_config().limit(ANSWER_BYTES).read_to_string()?;
        let foreign = || {
            anyhow!("{base} answered {status}, and not as an admin listener does; check --admin")
        };
        if status.is_success() {
            return serde_json::from_str(&text).map_err(|_| foreign());
        }
        let error: Error = serde_json::from_str(&text).map_err(|_| foreign())?;
        Err(match error.code {
            ErrorCode::Unauthorized => Exit::Unauthorized
                .because(format!("{base} refused the API key; {}", Key::ApiKey.how_to_give())),
            ErrorCode::NotFound => foreign(),
            _ => anyhow!("{}", error.to_string().escape_debug()),
        })
    }

    fn print<T: Serialize>(
        &self,
        answer: &T,
        readable: impl FnOnce(&T) -> String,
    ) -> anyhow::Result<()> {
        exit::print(if self.json { encode(answer) } else { readable(answer) })
    }
}

/// Aligned columns. Cells may hold users' text, so whatever a terminal would act on is escaped.
fn table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| as_text(&cell)));
    let rows: Vec<_> = [heading.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>()
    };
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

fn as_text(text: &str) -> String {
    text.escape_debug().to_string().replace("\\'", "'").replace("\\\"", "\"")
}
