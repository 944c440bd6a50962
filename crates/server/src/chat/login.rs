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

use super::{ChatArgs, escape};
use crate::{exit::Exit, token::Signer};

const TIMEOUT: Duration = Duration::from_secs(10);
const SIGNED_FOR: Duration = Duration::from_secs(3600);
const SIGNED_HERE: &str = "without --token, this command needs the server's --jwt-secret, \
    --jwt-issuer, --jwt-audience and --jwt-user-claim";

pub async fn connect(args: &ChatArgs) -> anyhow::Result<(Client, Updates)> {
    let is_plain = args.url.starts_with("ws://");
    let url = args.url.parse::<Uri>().ok().filter(|_| is_plain || args.url.starts_with("wss://"));
    let server = url.as_ref().and_then(Uri::authority).ok_or_else(|| {
        misuse(format!("--url must look like ws://127.0.0.1:7400/v1/ws or wss://chat.example.com/v1/ws, not {:?}", args.url))
    })?;
    let tokens = match &args.token {
        Some(token) => TokenSource::from(token.trim()),
        None => {
            let demo_route = is_plain.then(|| format!("http://{server}/demo/token"));
            let issuer =
                Issuer { demo_route, user: args.user.clone(), signer: args.signer.clone() };
            // Tried here first, where a failure still has its exit code.
            issuer.clone().token().await?;
            TokenSource::callback(move || issuer.clone().token())
        }
    };
    let mut config = Config::new(&args.url, tokens).device(&args.device);
    if let Some(path) = &args.ca {
        let pem = std::fs::read(path);
        config = config
            .authorities(pem.map_err(|cause| misuse(format!("--ca {}: {cause}", path.display())))?);
    }
    if let Some(peer) = &args.to {
        config = config.watch(peer);
    }
    let connected = config.connect().await.map_err(|error| match error {
        Error::ClosedByServer { code: close::BAD_TOKEN, .. } if args.token.is_none() => {
            failure(error).context(SIGNED_HERE)
        }
        _ => failure(error),
    });
    connected.with_context(|| format!("cannot connect to {}", args.url))
}

#[derive(Clone)]
struct Issuer {
    /// Not asked over TLS.
    demo_route: Option<String>,
    user: UserId,
    signer: Signer,
}

impl Issuer {
    async fn token(self) -> anyhow::Result<String> {
        tokio::task::spawn_blocking(move || self.ask_demo()?.map_or_else(|| self.sign(), Ok))
            .await?
    }

    /// `None` if the server has no demo route for us.
    fn ask_demo(&self) -> anyhow::Result<Option<String>> {
        let Some(route) = &self.demo_route else { return Ok(None) };
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent = config.max_redirects(0).timeout_global(Some(TIMEOUT)).build().new_agent();
        let asked = agent.post(route).send_json(DemoLogin { user: self.user.clone() });
        let mut response = asked
            .map_err(|cause| failure(Error::Network(cause.to_string())))
            .with_context(|| format!("cannot reach the server at {route}"))?;
        Ok(response.body_mut().read_json::<Token>().ok().map(|issued| issued.token))
    }

    fn sign(&self) -> anyhow::Result<String> {
        let signed = self.signer.sign(self.user.clone(), SIGNED_FOR);
        Ok(signed.context("no demo route gave a token, and no --token was given")?.token)
    }
}

pub fn misuse(message: String) -> anyhow::Error {
    Exit::Usage.because(message)
}

/// The client's error with its exit code. It may quote the server, so it is escaped.
pub fn failure(error: Error) -> anyhow::Error {
    let message = escape::text(&error.to_string());
    match error {
        Error::ClosedByServer { code: close::BAD_TOKEN | close::TOKEN_EXPIRED, .. } => {
            Exit::Unauthorized.because(format!("the token was refused: {message}"))
        }
        Error::Network(_) | Error::TimedOut => Exit::Unreachable.because(message),
        Error::Invalid(_) => misuse(message),
        _ => anyhow::anyhow!(message),
    }
}
