//! The commands that talk to a running server's admin API.

pub mod backup;
pub mod drain;
mod export;
pub mod health;
pub mod import;
pub mod push;
pub mod quota;
pub mod report;
pub mod top;
pub mod trace;
pub mod user;

use std::time::Duration;

use anyhow::anyhow;
use serde::{Serialize, de::DeserializeOwned};
use tidings_idgen::Clock;
use tidings_protocol::{Error, ErrorCode, Name, admin::OPERATOR_HEADER, frame::encode};
use ureq::{Body, http};

use crate::{
    exit::Exit,
    keys::{Key, KeyArgs},
    logging,
    output::{Format, as_text},
    parse::period,
};

/// It is longer than the server waits for a lane, so that the server's own error arrives first.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_RESPONSE_BYTES: u64 = 256 << 20;
/// How often a command checks on a drain or an erasure that is under way.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct AdminClient {
    /// The admin listener of any node [default: where --admin-listen is set to, or http://127.0.0.1:7401]
    #[arg(long, env = "TIDINGS_ADMIN", value_name = "URL")]
    admin: Option<String>,
    #[arg(long, env = "TIDINGS_ADMIN_LISTEN", default_value = "127.0.0.1:7401", hide = true)]
    admin_listen: String,
    #[command(flatten)]
    keys: KeyArgs,
    #[command(flatten)]
    format: Format,
}

impl AdminClient {
    fn get<T: DeserializeOwned>(&self, route: &str) -> anyhow::Result<T> {
        self.read(self.send(route, None, Some(REQUEST_TIMEOUT))?)
    }

    fn post<T: DeserializeOwned>(&self, route: &str, body: &impl Serialize) -> anyhow::Result<T> {
        self.read(self.send(route, Some(encode(body)), Some(REQUEST_TIMEOUT))?)
    }

    fn base(&self) -> String {
        let base = self.admin.as_ref().unwrap_or(&self.admin_listen).trim().trim_end_matches('/');
        if base.contains("://") { base.to_owned() } else { format!("http://{base}") }
    }

    /// Returns the body of a successful response. Reading it may take `body_timeout`.
    fn send(
        &self,
        route: &str,
        body: Option<String>,
        body_timeout: Option<Duration>,
    ) -> anyhow::Result<Body> {
        let timeouts = (REQUEST_TIMEOUT, body_timeout);
        let answer = match body {
            Some(body) => self.exchange((http::Method::POST, route), body, timeouts),
            None => self.exchange((http::Method::GET, route), (), timeouts),
        };
        answer?.map_err(|refusal| self.explain(route, refusal))
    }

    /// The inner error is the server's own. The timeouts are for the answer's start and for its body.
    fn exchange(
        &self,
        (method, route): (http::Method, &str),
        body: impl ureq::AsSendBody,
        (timeout, body_timeout): (Duration, Option<Duration>),
    ) -> anyhow::Result<Result<Body, Error>> {
        let base = self.base();
        let mut request = http::Request::builder()
            .method(method)
            .uri(format!("{base}/v1/{route}"))
            .header("authorization", format!("Bearer {}", self.keys.get(Key::ApiKey)?));
        if let Some(operator) = logging::operator() {
            request = request.header(OPERATOR_HEADER, operator.escape_default().to_string());
        }
        // Proxies and redirects are off, so that the API key goes to this address alone.
        let config =
            ureq::Agent::config_builder().http_status_as_error(false).proxy(None).max_redirects(0);
        let config =
            config.timeout_connect(Some(REQUEST_TIMEOUT)).timeout_recv_response(Some(timeout));
        let agent = config.timeout_recv_body(body_timeout).build().new_agent();
        let sent = || agent.run(request.body(body)?);
        let response = sent().map_err(|cause| match cause {
            ureq::Error::BadUri(_) | ureq::Error::Http(_) | ureq::Error::TlsRequired => Exit::Usage
                .because(format!(
                    "--admin must be a URL such as http://127.0.0.1:7401, not {base:?}"
                )),
            cause => Exit::Unreachable.because(format!(
                "cannot reach {base}: {cause}; is the server running, and --admin right?"
            )),
        })?;
        if response.status().is_success() {
            return Ok(Ok(response.into_body()));
        }
        self.read(response.into_body()).map(Err)
    }

    fn explain(&self, route: &str, Error { code, message, field, .. }: Error) -> anyhow::Error {
        let base = self.base();
        match code {
            ErrorCode::Unauthorized => Exit::Unauthorized
                .because(format!("{base} refused the API key; {}", Key::ApiKey.how_to_give())),
            ErrorCode::NotFound if field.is_none() && !route.starts_with("files/") => {
                self.not_an_admin_listener()
            }
            ErrorCode::NotFound => Exit::NotFound.because(as_text(&message)),
            ErrorCode::BadRequest => Exit::Usage.because(as_text(&message)),
            _ => anyhow!("{}", as_text(&message)),
        }
    }

    fn read<T: DeserializeOwned>(&self, mut body: Body) -> anyhow::Result<T> {
        let text = body.with_config().limit(MAX_RESPONSE_BYTES).read_to_string()?;
        serde_json::from_str(&text).map_err(|_| self.not_an_admin_listener())
    }

    fn not_an_admin_listener(&self) -> anyhow::Error {
        anyhow!("{} does not answer as an admin listener does; check --admin", self.base())
    }
}

#[derive(clap::Args)]
struct ExpiryArgs {
    /// Ends it after this time, such as 15m or 30d [default: never]
    #[arg(long = "for", value_name = "TIME", value_parser = period)]
    time: Option<Duration>,
}

impl ExpiryArgs {
    fn until(&self) -> Option<u64> {
        self.time.map(|time| Clock::default().now_ms() + time.as_millis() as u64)
    }
}

fn device_name(device: &Option<Name>) -> &str {
    device.as_deref().unwrap_or("(unnamed)")
}
