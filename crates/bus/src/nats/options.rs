//! How to reach NATS, and the checks that need no server.

use std::{fmt, path::PathBuf};

use async_nats::ServerAddr;
use percent_encoding::percent_decode_str;
use reqwest::Url;

use super::NatsError;

const MAX_NAMESPACE: usize = 48;
const MAX_REPLICAS: usize = 5;

/// TLS is used if a URL starts with `tls://`, if `ca` or `cert` is given, or if the server asks.
#[derive(Clone, Default)]
pub struct NatsOptions {
    /// May carry `user:password@` or `token@`, which count if no credentials are given below.
    pub urls: Vec<String>,
    /// The keyspace's name. It prefixes every subject, stream and bucket.
    pub namespace: String,
    pub user: Option<String>,
    pub password: Option<String>,
    pub token: Option<String>,
    pub creds: Option<PathBuf>,
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    /// By default 3 if the server is clustered, else 1.
    pub replicas: Option<usize>,
    /// The HTTP monitoring port of every server, where its `sync_interval` can be read.
    pub monitors: Vec<String>,
    pub allow_unsynced: bool,
}

#[derive(PartialEq)]
pub(super) enum Login {
    Anonymous,
    Password(String, String),
    Token(String),
    File(PathBuf),
}

impl NatsOptions {
    /// Checks what needs no connection.
    pub fn verify(&self) -> Result<(), NatsError> {
        self.checked().map(drop)
    }

    /// The servers, with no secret left in their addresses, and how to log in to them.
    pub(super) fn checked(&self) -> Result<(Vec<ServerAddr>, Login), NatsError> {
        let wrong = |what: String| Err(NatsError::Options(what));
        let name = &self.namespace;
        if name.len() > MAX_NAMESPACE
            || !name.starts_with(|first: char| first.is_ascii_alphabetic())
            || !name.chars().all(|next| next.is_ascii_alphanumeric() || next == '_')
        {
            return wrong(format!(
                "--keyspace {name:?} must be a letter and then letters, digits or underscores, \
                 at most {MAX_NAMESPACE} in all"
            ));
        }
        if self.replicas.is_some_and(|count| !(1..=MAX_REPLICAS).contains(&count)) {
            return wrong(format!("--nats-replicas must be from 1 to {MAX_REPLICAS}"));
        }
        if self.cert.is_some() != self.key.is_some() {
            return wrong("--nats-cert and --nats-key go together: give both".into());
        }
        self.monitor_urls()?;
        let (servers, in_urls): (Vec<_>, Vec<_>) = self.servers()?.into_iter().unzip();
        let login = match (&self.user, &self.password, &self.token, &self.creds) {
            (None, None, None, None) => {
                let mut given = in_urls.into_iter().filter(|login| *login != Login::Anonymous);
                let first = given.next().unwrap_or(Login::Anonymous);
                if given.any(|other| other != first) {
                    return wrong("the URLs of --nats carry different credentials".into());
                }
                first
            }
            (Some(user), Some(password), None, None) => {
                Login::Password(user.clone(), password.clone())
            }
            (None, None, Some(token), None) => Login::Token(token.clone()),
            (None, None, None, Some(path)) => Login::File(path.clone()),
            (_, _, None, None) => {
                return wrong("--nats-user and --nats-password go together: give both".into());
            }
            _ => {
                return wrong("give only one of --nats-user, --nats-token and --nats-creds".into());
            }
        };
        Ok((servers, login))
    }

    /// Where each server describes itself.
    pub(super) fn monitor_urls(&self) -> Result<Vec<Url>, NatsError> {
        let varz = |url: &str| {
            let mut url = Url::parse(url).ok()?;
            url.path_segments_mut().ok()?.pop_if_empty().push("varz");
            // `health` shows the address, so it must hold no login.
            (matches!(url.scheme(), "http" | "https") && !url.authority().contains('@'))
                .then_some(url)
        };
        let monitor = |(url, place): (&String, usize)| {
            varz(url).ok_or_else(|| {
                NatsError::Options(format!(
                    "URL {place} of --nats-monitor is not of the form http://HOST:PORT or \
                     https://HOST:PORT"
                ))
            })
        };
        self.monitors.iter().zip(1..).map(monitor).collect()
    }

    fn servers(&self) -> Result<Vec<(ServerAddr, Login)>, NatsError> {
        if self.urls.is_empty() {
            return Err(NatsError::Options("--nats needs at least one URL".into()));
        }
        // Any part of a URL that does not parse may be a password, so it is named by its place.
        let server = |(url, place): (&String, usize)| {
            split(url).ok_or_else(|| {
                NatsError::Options(format!(
                    "URL {place} of --nats is not of the form nats://HOST:PORT or tls://HOST:PORT"
                ))
            })
        };
        self.urls.iter().zip(1..).map(server).collect()
    }
}

fn split(url: &str) -> Option<(ServerAddr, Login)> {
    let mut url = url.trim().parse::<ServerAddr>().ok()?.into_inner();
    let is_bare =
        matches!(url.path(), "" | "/") && url.query().is_none() && url.fragment().is_none();
    if !is_bare || !matches!(url.scheme(), "nats" | "tls") {
        return None;
    }
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let login = match (url.username(), url.password()) {
        ("", None) => Login::Anonymous,
        (token, None) => Login::Token(decoded(token)),
        (user, Some(password)) => Login::Password(decoded(user), decoded(password)),
    };
    url.set_password(None).and(url.set_username("")).ok()?;
    Some((ServerAddr::from_url(url).ok()?, login))
}

impl fmt::Debug for NatsOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let servers = self.servers().unwrap_or_default();
        let urls: Vec<_> = servers.iter().map(|(server, _)| server.as_url_str()).collect();
        f.debug_struct("NatsOptions")
            .field("urls", &urls)
            .field("namespace", &self.namespace)
            .field("replicas", &self.replicas)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(urls: &str) -> NatsOptions {
        let urls = urls.split(',').map(Into::into).collect();
        NatsOptions { urls, namespace: "chat_1".into(), ..NatsOptions::default() }
    }

    #[test]
    fn credentials_move_out_of_the_urls() {
        let (servers, login) = at("nats://ann:p%40ss@one:4222, two:4223").checked().unwrap();
        let urls: Vec<_> = servers.iter().map(ServerAddr::as_url_str).collect();
        assert_eq!(urls, ["nats://one:4222", "nats://two:4223"]);
        assert!(login == Login::Password("ann".into(), "p@ss".into()));
        assert!(at("tls://t0ken@one").checked().unwrap().1 == Login::Token("t0ken".into()));
    }

    #[test]
    fn wrong_options_name_their_flag_and_no_secret() {
        let secret = || Some("hush".to_owned());
        for (options, flag) in [
            (NatsOptions { urls: vec![], ..at("") }, "--nats needs"),
            (at("one,http://ann:hush@two"), "URL 2 of --nats"),
            (at("nats://ann:hush,hush@one"), "URL 1 of --nats"),
            (at("nats://ann:1/hush@one"), "URL 1 of --nats"),
            (at("nats://"), "URL 1 of --nats"),
            (at("hush@one,hushed@two"), "different credentials"),
            (NatsOptions { namespace: "a.>".into(), ..at("hush@one") }, "--keyspace"),
            (NatsOptions { namespace: String::new(), ..at("one") }, "--keyspace"),
            (NatsOptions { namespace: "a".repeat(49), ..at("one") }, "--keyspace"),
            (NatsOptions { replicas: Some(0), ..at("one") }, "--nats-replicas"),
            (NatsOptions { monitors: vec!["one:8222".into()], ..at("one") }, "--nats-monitor"),
            (
                NatsOptions { monitors: vec!["http://hush@one".into()], ..at("one") },
                "--nats-monitor",
            ),
            (NatsOptions { cert: Some("cert.pem".into()), ..at("one") }, "--nats-key"),
            (NatsOptions { password: secret(), ..at("one") }, "--nats-user"),
            (NatsOptions { token: secret(), creds: Some("a".into()), ..at("one") }, "only one"),
        ] {
            let Err(NatsError::Options(error)) = options.checked() else { panic!("{flag}") };
            assert!(error.contains(flag), "{error}");
            assert!(!format!("{error} {options:?}").contains("hush"), "{error} {options:?}");
        }
    }
}
