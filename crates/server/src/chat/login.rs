//! Finds a token and makes the first connection.

use std::time::Duration;

use anyhow::Context;
use tidings_client::{Client, Config, Error, TokenSource, Updates};
use tidings_protocol::{
    UserId,
    admin::{DemoLogin, Token},
    close,
};
use ureq::http::Uri;

use super::{args::ChatArgs, escape};
use crate::{exit::Exit, token::SignerArgs};

const TIMEOUT: Duration = Duration::from_secs(10);
const TOKEN_TTL: Duration = Duration::from_secs(3600);
const LOCAL_SIGNING_HINT: &str = "without --token, this command needs the server's --jwt-secret, \
    --jwt-issuer, --jwt-audience and --jwt-user-claim";

pub async fn connect(args: &ChatArgs) -> anyhow::Result<(Client, Updates)> {
    let is_plain = args.url.starts_with("ws://");
    let url = args.url.parse::<Uri>().ok().filter(|_| is_plain || args.url.starts_with("wss://"));
    let server = url.as_ref().and_then(Uri::authority).ok_or_else(|| {
        usage_error(format!("--url must look like ws://127.0.0.1:7400/v1/ws or wss://chat.example.com/v1/ws, not {:?}", args.url))
    })?;
    let tokens = match &args.token {
        Some(token) => TokenSource::from(token.trim()),
        None => {
            let demo_route = is_plain.then(|| format!("http://{server}/demo/token"));
            let issuer =
                TokenIssuer { demo_route, user: args.user.clone(), signer: args.signer.clone() };
            // Get one token now, because a failure inside the callback would lose its exit code.
            issuer.clone().token().await?;
            TokenSource::callback(move || issuer.clone().token())
        }
    };
    let mut config = Config::new(&args.url, tokens).device(&args.device);
    if let Some(path) = &args.ca {
        let pem = std::fs::read(path);
        config = config.authorities(
            pem.map_err(|cause| usage_error(format!("--ca {}: {cause}", path.display())))?,
        );
    }
    if let Some(peer) = &args.to {
        config = config.watch(peer);
    }
    let connected = config.connect().await.map_err(|error| match error {
        Error::ClosedByServer { code: close::BAD_TOKEN, .. } if args.token.is_none() => {
            client_error(error).context(LOCAL_SIGNING_HINT)
        }
        _ => client_error(error),
    });
    connected.with_context(|| format!("cannot connect to {}", args.url))
}

#[derive(Clone)]
struct TokenIssuer {
    /// `None` for a `wss://` server, which is not asked for a demo token.
    demo_route: Option<String>,
    user: UserId,
    signer: SignerArgs,
}

impl TokenIssuer {
    async fn token(self) -> anyhow::Result<String> {
        tokio::task::spawn_blocking(move || self.ask_demo()?.map_or_else(|| self.sign(), Ok))
            .await?
    }

    /// Returns `None` if the server gives no demo token.
    fn ask_demo(&self) -> anyhow::Result<Option<String>> {
        let Some(route) = &self.demo_route else { return Ok(None) };
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent = config.max_redirects(0).timeout_global(Some(TIMEOUT)).build().new_agent();
        let asked = agent.post(route).send_json(DemoLogin { user: self.user.clone() });
        let mut response = asked
            .map_err(|cause| client_error(Error::Network(cause.to_string())))
            .with_context(|| format!("cannot reach the server at {route}"))?;
        Ok(response.body_mut().read_json::<Token>().ok().map(|issued| issued.token))
    }

    fn sign(&self) -> anyhow::Result<String> {
        let signed = self.signer.sign(self.user.clone(), TOKEN_TTL);
        Ok(signed.context("no demo route gave a token, and no --token was given")?.token)
    }
}

pub fn usage_error(message: String) -> anyhow::Error {
    Exit::Usage.because(message)
}

/// Gives the client's error an exit code. The text may quote the server, so it is escaped.
pub fn client_error(error: Error) -> anyhow::Error {
    let message = escape::text(&error.to_string());
    match error {
        Error::ClosedByServer { code: close::BAD_TOKEN | close::TOKEN_EXPIRED, .. } => {
            Exit::Unauthorized.because(format!("the token was refused: {message}"))
        }
        Error::Network(_) | Error::TimedOut => Exit::Unreachable.because(message),
        Error::Invalid(_) => usage_error(message),
        _ => anyhow::anyhow!(message),
    }
}
