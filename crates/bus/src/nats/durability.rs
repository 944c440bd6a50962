//! Whether each NATS server syncs a write before it acknowledges it.
//!
//! No answer that an ordinary account can get has `sync_interval`. Only the system account and the
//! HTTP monitoring port tell it, so this asks the monitoring ports that the operator names.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::future::join_all;
use parking_lot::Mutex;
use reqwest::{Certificate, Client, Url, redirect};
use serde_json::Value;
use tidings_protocol::admin::{Problem, Severity};
use tokio::time::sleep;

use super::{
    NatsError, NatsOptions,
    connection::{Connection, REQUEST_TIME},
};

/// Servers join, and restart with other settings.
const CHECK_INTERVAL: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 1 << 20;

/// What a server says of itself at `/varz`.
#[derive(Clone)]
struct SyncSetting {
    name: String,
    syncs: bool,
    /// The servers in its JetStream cluster.
    servers: u64,
}

/// By host and port: a monitoring port's last answer, or why it has given none.
type SyncSettings = Vec<(String, Result<SyncSetting, String>)>;

pub(super) struct Durability {
    connection: Arc<Connection>,
    /// `None` if the operator has waived the check.
    readings: Mutex<Option<SyncSettings>>,
}

impl Durability {
    /// Refuses NATS if a server does not sync, and keeps watching one that it accepts.
    pub async fn check(
        connection: Arc<Connection>,
        options: &NatsOptions,
    ) -> Result<Arc<Self>, NatsError> {
        let readings = Mutex::new((!options.allow_unsynced).then(Vec::new));
        let (this, urls) = (Arc::new(Self { connection, readings }), options.monitor_urls()?);
        if options.allow_unsynced || urls.is_empty() {
            return Ok(this);
        }
        let client = client(options, &urls).await.map_err(|cause| {
            NatsError::Options(format!("cannot use --nats-monitor: {cause}; check --nats-ca"))
        })?;
        this.read_all(&client, &urls).await;
        if let Some(Problem { what, remedy, .. }) = this.readings.lock().as_ref().and_then(unsynced)
        {
            return Err(NatsError::Options(format!("{what}. {}", remedy.trim_end_matches('.'))));
        }
        tokio::spawn(watch(Arc::downgrade(&this), client, urls));
        Ok(this)
    }

    pub fn problems(&self) -> Vec<Problem> {
        let connected = self.connection.client.server_info().server_name;
        let readings = self.readings.lock();
        let found = readings.iter().flat_map(|all| [unsynced(all), unknown(all, &connected)]);
        found.flatten().collect()
    }

    /// A server that is down keeps its last reading.
    async fn read_all(&self, client: &Client, urls: &[Url]) {
        let answers = join_all(urls.iter().map(|url| read(client, url))).await;
        let mut readings = self.readings.lock();
        let before = readings.take().unwrap_or_default();
        let latest = urls.iter().zip(answers).enumerate().map(|(at, (url, answer))| {
            let last = before.get(at).and_then(|(_, last)| last.clone().ok());
            (url.authority().to_owned(), answer.or_else(|cause| last.ok_or(cause)))
        });
        *readings = Some(latest.collect());
    }
}

async fn watch(durability: Weak<Durability>, client: Client, urls: Vec<Url>) {
    loop {
        sleep(CHECK_INTERVAL).await;
        let Some(durability) = durability.upgrade() else { return };
        durability.read_all(&client, &urls).await;
    }
}

/// It follows no redirect and uses no proxy, so it reaches only the addresses that it is given.
async fn client(options: &NatsOptions, urls: &[Url]) -> Result<Client, Box<dyn std::error::Error>> {
    let client =
        Client::builder().redirect(redirect::Policy::none()).no_proxy().timeout(REQUEST_TIME);
    let client = match &options.ca {
        Some(ca) => {
            client.tls_certs_only(Certificate::from_pem_bundle(&tokio::fs::read(ca).await?)?)
        }
        // Plain HTTP must work on a machine that has no authorities installed.
        None if urls.iter().all(|url| url.scheme() == "http") => client.tls_certs_only([]),
        None => client,
    };
    Ok(client.build()?)
}

async fn read(client: &Client, url: &Url) -> Result<SyncSetting, String> {
    let failed = |error: reqwest::Error| {
        let error = error.without_url();
        let causes =
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        causes.last().map(ToString::to_string).unwrap_or_default()
    };
    let answer = client.get(url.clone()).send().await.and_then(reqwest::Response::error_for_status);
    let (mut answer, mut body) = (answer.map_err(failed)?, Vec::new());
    while body.len() < MAX_ANSWER_BYTES
        && let Some(chunk) = answer.chunk().await.map_err(failed)?
    {
        body.extend_from_slice(&chunk);
    }
    parse(&body).ok_or_else(|| "the answer is not that of NATS with JetStream".into())
}

fn parse(varz: &[u8]) -> Option<SyncSetting> {
    let varz: Value = serde_json::from_slice(varz).ok()?;
    let jetstream = &varz["jetstream"];
    Some(SyncSetting {
        name: varz["server_name"].as_str()?.into(),
        // The field is left out when it is false.
        syncs: jetstream.get("config")?["sync_always"] == true,
        servers: jetstream["meta"]["cluster_size"].as_u64().unwrap_or(1),
    })
}

fn unsynced(readings: &SyncSettings) -> Option<Problem> {
    let unsynced =
        readings.iter().filter(|(_, reading)| reading.as_ref().is_ok_and(|one| !one.syncs));
    let servers: Vec<_> = unsynced.map(|(address, _)| address.as_str()).collect();
    (!servers.is_empty()).then(|| Problem {
        severity: Severity::Error,
        nodes: Vec::new(),
        what: format!("NATS acknowledges writes before it syncs them, on {}", servers.join(", ")),
        remedy: "Set `sync_interval: always` there and restart the NATS server, or give \
                 --nats-allow-unsynced to accept that a power cut can stop the lanes until the \
                 journals are reset."
            .into(),
    })
}

/// `connected` is the name of the server that this node uses.
fn unknown(readings: &SyncSettings, connected: &str) -> Option<Problem> {
    let answers = || readings.iter().filter_map(|(_, reading)| reading.as_ref().ok());
    let names: BTreeSet<_> = answers().map(|reading| reading.name.as_str()).collect();
    let servers = answers().map(|reading| reading.servers).max().unwrap_or(1);
    let failure = readings.iter().find_map(|(at, reading)| Some((at, reading.as_ref().err()?)));
    let cause = if readings.is_empty() {
        "without --nats-monitor".into()
    } else if let Some((address, cause)) = failure {
        format!("on {address} ({cause})")
    } else if (names.len() as u64) < servers {
        format!("on all {servers} servers, since --nats-monitor names {}", names.len())
    } else if !names.contains(connected) {
        format!("on the server {connected}, which --nats-monitor does not name")
    } else {
        return None;
    };
    Some(Problem {
        severity: Severity::Warning,
        nodes: Vec::new(),
        what: format!("NATS's sync_interval cannot be read {cause}"),
        remedy: "Unless it is `always`, a power cut can stop the lanes until the journals are \
                 reset. List every server's monitoring port in --nats-monitor, or check the \
                 setting yourself and give --nats-allow-unsynced."
            .into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_answer_from_every_server_of_this_nats_leaves_no_doubt() {
        let doubt = |names: &[&str], connected| {
            let reading =
                |name: &&str| SyncSetting { name: (*name).into(), syncs: true, servers: 3 };
            let readings = names.iter().map(|name| (String::new(), Ok(reading(name)))).collect();
            unknown(&readings, connected).map(|problem| problem.what).unwrap_or_default()
        };
        assert_eq!(doubt(&["a", "b", "c"], "b"), "");
        assert!(doubt(&[], "a").ends_with("without --nats-monitor"));
        assert!(doubt(&["a", "b", "b"], "a").ends_with("names 2"));
        assert!(doubt(&["a", "b", "c"], "d").contains("the server d"));
    }

    #[test]
    fn an_answer_from_another_program_is_no_reading() {
        for answer in ["", "<html>", "{}", r#"{"server_name": "a", "jetstream": {}}"#] {
            assert!(parse(answer.as_bytes()).is_none(), "{answer}");
        }
    }
}
