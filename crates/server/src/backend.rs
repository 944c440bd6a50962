//! The settings that put the app's backend in charge: denied requests, webhooks and the before-send hook.

use std::{path::PathBuf, time::Duration};

use tidings_api::{BeforeSend, CHANNEL_BROWSE};
use tidings_delivery::command::DIRECT_START;
use tidings_http_client::{Endpoint, Secret};
use tidings_protocol::{request::Request, webhook};
use tidings_reload::{Inputs, KeySet, Reloader};

use crate::{
    http_client::SharedClient,
    keys::KeyList,
    parse::{duration, period},
    reload::usage,
};

const SECRETS: KeySet = KeySet { label: "webhook_secrets", name: "the webhook secrets" };
/// A connection cannot work without these.
const NEVER_DENIED: [&str; 3] = ["hello", "ack", "token.refresh"];
/// The value of `--before-send-events` that selects every type.
const ALL: &str = "all";
/// An app with a hook expects to see what its users show one another. So each of these requests is
/// denied to clients, unless the hook is asked about it or the operator allows it.
const NEEDS_HOOK: [(&str, Option<&str>); 4] = [
    ("attachment.create", Some(webhook::BEFORE_ATTACH)),
    ("profile.set", Some(webhook::BEFORE_PROFILE)),
    ("signal", Some(webhook::BEFORE_SIGNAL)),
    // No hook could keep up with each append.
    ("message.append", None),
];

#[derive(clap::Args)]
pub struct BackendArgs {
    /// Request types that only your backend may use. direct.start is the first message between two users,
    /// and channel.browse any access to a channel that the user does not follow
    #[arg(long, env = "TIDINGS_DENY", value_name = "TYPE,…", value_delimiter = ',', value_parser = deniable, help_heading = "Backend")]
    deny: Vec<&'static str>,

    /// Where webhooks are posted
    #[arg(
        long,
        env = "TIDINGS_WEBHOOK_URL",
        value_name = "URL",
        hide_env_values = true,
        help_heading = "Backend"
    )]
    webhook_url: Option<String>,
    /// Signs webhooks and before-send calls: whsec_ and base64. Several sign side by side, for rotation
    #[arg(
        long,
        env = "TIDINGS_WEBHOOK_SECRET",
        value_name = "SECRET,…",
        value_delimiter = ',',
        hide_env_values = true,
        help_heading = "Backend"
    )]
    webhook_secret: Vec<String>,
    /// A file of those secrets, one on each line. Reloaded when it changes
    #[arg(
        long,
        env = "TIDINGS_WEBHOOK_SECRET_FILE",
        value_name = "FILE",
        help_heading = "Backend"
    )]
    webhook_secret_file: Option<PathBuf>,
    /// The types of webhook to send. There are also message.unread, receipt, reaction, conversation.deleted, report and message.stopped
    #[arg(long, env = "TIDINGS_WEBHOOK_EVENTS", value_name = "TYPE,…", value_delimiter = ',', default_value = webhook::DEFAULT_TYPES.join(","), value_parser = webhook_type, help_heading = "Backend")]
    webhook_events: Vec<&'static str>,
    /// How long the endpoint has to answer a webhook
    #[arg(long, env = "TIDINGS_WEBHOOK_TIMEOUT", default_value = "15s", value_name = "TIME", value_parser = period, help_heading = "Backend")]
    webhook_timeout: Duration,
    /// How long a webhook is tried
    #[arg(long, env = "TIDINGS_WEBHOOK_RETENTION", default_value = "24h", value_name = "TIME", value_parser = period, help_heading = "Backend")]
    webhook_retention: Duration,
    /// The most webhooks that wait; beyond it the oldest are dropped
    #[arg(long, env = "TIDINGS_WEBHOOK_BACKLOG", default_value_t = 10_000_000, value_name = "N", value_parser = clap::value_parser!(u64).range(1..), help_heading = "Backend")]
    webhook_backlog: u64,
    /// How long a recipient has to acknowledge a message before message.undelivered is sent
    #[arg(long, env = "TIDINGS_UNDELIVERED_AFTER", default_value = "30s", value_name = "TIME", value_parser = duration, help_heading = "Backend")]
    undelivered_after: Duration,
    /// How long a recipient has to read a message before message.unread is sent
    #[arg(long, env = "TIDINGS_UNREAD_AFTER", default_value = "5s", value_name = "TIME", value_parser = duration, help_heading = "Backend")]
    unread_after: Duration,

    /// Is asked before each message or edit of a client is stored
    #[arg(
        long,
        env = "TIDINGS_BEFORE_SEND_URL",
        value_name = "URL",
        hide_env_values = true,
        help_heading = "Backend"
    )]
    before_send_url: Option<String>,
    /// What it is asked about. `all` adds reactions, titles, data, new members' names, profiles, signals, reports and files
    #[arg(long, env = "TIDINGS_BEFORE_SEND_EVENTS", value_name = "TYPE,…", value_delimiter = ',', default_value = [webhook::BEFORE_SEND, webhook::BEFORE_EDIT].join(","), value_parser = hook_type, help_heading = "Backend")]
    before_send_events: Vec<&'static str>,
    /// How long it has to answer
    #[arg(long, env = "TIDINGS_BEFORE_SEND_TIMEOUT", default_value = "2s", value_name = "TIME", value_parser = period, help_heading = "Backend")]
    before_send_timeout: Duration,
    /// Without a verdict, `closed` refuses the message and `open` lets it through
    #[arg(long, env = "TIDINGS_BEFORE_SEND_FAILS", default_value = "closed", value_name = "HOW", value_parser = failure_mode, help_heading = "Backend")]
    before_send_fails: FailureMode,
    /// What clients may send although the hook is not asked about it: attachment.create, profile.set, signal, message.append
    #[arg(long, env = "TIDINGS_ALLOW_UNCHECKED", value_name = "TYPE,…", value_delimiter = ',', value_parser = unchecked, help_heading = "Backend")]
    allow_unchecked: Vec<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
enum FailureMode {
    Open,
    Closed,
}

/// These settings, checked and ready for the services to use.
pub struct Backend {
    pub denied: Vec<&'static str>,
    pub before_send: Option<BeforeSend>,
    pub webhooks: Option<tidings_webhooks::Settings>,
}

impl Backend {
    /// Lists what is switched on, for the lines that the server prints at its start.
    pub fn summary(&self) -> Vec<String> {
        let list = |what: &str, names: Vec<&str>| {
            (!names.is_empty()).then(|| format!("{what} {}", names.join(", ")))
        };
        let hook = self.before_send.as_ref().map(|_| "a before-send hook".to_owned());
        let webhooks = list(
            "webhooks for",
            self.webhooks.iter().flat_map(|one| &one.types).copied().collect(),
        );
        [hook, webhooks, list("clients denied", self.denied.clone())]
            .into_iter()
            .flatten()
            .collect()
    }
}

impl BackendArgs {
    pub fn open(&self, http_client: &SharedClient, reloader: &Reloader) -> anyhow::Result<Backend> {
        let mut shared_secrets = None;
        let mut endpoint = |flag, text: &Option<String>, timeout| -> anyhow::Result<_> {
            let Some(text) = text else {
                return Ok(None);
            };
            let url = http_client.args.url(flag, text)?;
            let secrets = match shared_secrets.take() {
                Some(secrets) => secrets,
                None => {
                    reloader.follow(SECRETS, move |inputs| secrets(inputs, flag)).map_err(usage)?
                }
            };
            shared_secrets = Some(secrets.clone());
            Ok(Some(Endpoint { client: http_client.get()?, url, secrets, timeout }))
        };
        let before_send =
            endpoint("--before-send-url", &self.before_send_url, self.before_send_timeout)?.map(
                |endpoint| {
                    let fails_open = self.before_send_fails == FailureMode::Open;
                    BeforeSend::new(endpoint, self.hook_types(), fails_open)
                },
            );
        let Self {
            undelivered_after,
            unread_after,
            webhook_retention: retention,
            webhook_backlog: backlog,
            ..
        } = *self;
        let webhooks =
            endpoint("--webhook-url", &self.webhook_url, self.webhook_timeout)?.map(|endpoint| {
                let types = self.webhook_events.iter().copied().collect();
                tidings_webhooks::Settings {
                    endpoint,
                    types,
                    undelivered_after,
                    unread_after,
                    retention,
                    backlog,
                }
            });
        let mut denied = self.deny.clone();
        for (request, hook_type) in NEEDS_HOOK {
            let is_covered = hook_type.is_some_and(|one| self.hook_types().contains(&one))
                || self.allow_unchecked.contains(&request);
            if before_send.is_some() && !is_covered && !denied.contains(&request) {
                denied.push(request);
            }
        }
        Ok(Backend { denied, before_send, webhooks })
    }

    fn hook_types(&self) -> Vec<&'static str> {
        match self.before_send_events.contains(&ALL) {
            true => webhook::HOOK_TYPES.into(),
            false => self.before_send_events.clone(),
        }
    }
}

/// Checked here and not by clap, whose error would show the secret.
fn secrets(inputs: &mut Inputs, needed_by: &str) -> Result<Vec<Secret>, String> {
    let list = KeyList::of_setting(inputs, "--webhook-secret")?.unwrap_or_default();
    let secrets: Result<Vec<_>, _> = list.split_at_commas().map(str::parse).collect();
    let secrets = secrets.map_err(|why| format!("{}: {why}", list.origin))?;
    if secrets.is_empty() {
        return Err(format!(
            "{needed_by} needs TIDINGS_WEBHOOK_SECRET or --webhook-secret-file; make one with `echo whsec_$(openssl rand -base64 32)`"
        ));
    }
    Ok(secrets)
}

fn one_of(text: &str, names: Vec<&'static str>) -> Result<&'static str, String> {
    let found = names.iter().find(|name| name.eq_ignore_ascii_case(text.trim()));
    found.copied().ok_or_else(|| format!("expected one of {}", names.join(", ")))
}

fn deniable(text: &str) -> Result<&'static str, String> {
    let types = Request::TYPES.iter().copied().filter(|name| !NEVER_DENIED.contains(name));
    one_of(text, types.chain([DIRECT_START, CHANNEL_BROWSE]).collect())
}

fn unchecked(text: &str) -> Result<&'static str, String> {
    one_of(text, NEEDS_HOOK.map(|(request, _)| request).into())
}

fn webhook_type(text: &str) -> Result<&'static str, String> {
    one_of(text, [&webhook::DEFAULT_TYPES[..], &webhook::OPT_IN_TYPES].concat())
}

fn hook_type(text: &str) -> Result<&'static str, String> {
    one_of(text, [ALL].into_iter().chain(webhook::HOOK_TYPES).collect())
}

fn failure_mode(text: &str) -> Result<FailureMode, String> {
    Ok(if one_of(text, vec!["open", "closed"])? == "open" {
        FailureMode::Open
    } else {
        FailureMode::Closed
    })
}
