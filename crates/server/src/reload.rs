//! Keeps the keys in step with their files while the server runs.

use std::{
    path::PathBuf,
    time::{Duration, UNIX_EPOCH},
};

use tidings_bus::NatsCreds;
use tidings_reload::{Inputs, KeySet, Reloader, Settings, Trigger};
use tokio::signal::unix::Signal;

use crate::{exit::Exit, systemd::Systemd};

/// The files are polled rather than watched, so that a swapped link or folder is noticed too.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const NATS: KeySet = KeySet { label: "nats_credentials", name: "the files for NATS" };
const DATABASE: KeySet =
    KeySet { label: "database_credentials", name: "the files for the database" };

/// At the start, keys that cannot be loaded are a mistake in the settings.
pub fn usage(cause: String) -> anyhow::Error {
    Exit::Usage.because(cause)
}

pub async fn keep_reloading(reloader: Reloader, mut hangups: Signal, systemd: Systemd) {
    let mut date_problems = date_problems(&reloader);
    loop {
        let is_sighup = tokio::time::timeout(POLL_INTERVAL, hangups.recv()).await == Ok(Some(()));
        if is_sighup {
            systemd.reloading();
        }
        let (keys, trigger) =
            (reloader.clone(), if is_sighup { Trigger::Sighup } else { Trigger::Poll });
        if tokio::task::spawn_blocking(move || keys.check(trigger)).await.is_err() {
            return;
        }
        if is_sighup {
            match reloader.status().failures().count() {
                0 => tracing::info!("SIGHUP: the keys are up to date"),
                _ => tracing::warn!("SIGHUP: some old keys stay in use; `tidings health` says why"),
            }
            systemd.reloaded();
        }
        date_problems = warn_of_dates(&reloader, &date_problems);
    }
}

fn date_problems(reloader: &Reloader) -> Vec<String> {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let certificates = reloader.status().certificates().into_iter();
    certificates.filter_map(|(flag, validity)| validity.problem(flag, now)).collect()
}

/// Returns what is wrong with the certificates' dates, and logs what is not `known` yet.
pub fn warn_of_dates(reloader: &Reloader, known: &[String]) -> Vec<String> {
    let problems = date_problems(reloader);
    for problem in problems.iter().filter(|problem| !known.contains(problem)) {
        tracing::warn!("{problem}");
    }
    problems
}

/// The clients of NATS and the database read their own files. Checking those here too gives their
/// expiry, and shows a broken file before a new connection needs it.
pub fn watch_cluster_files(reloader: &Reloader) -> anyhow::Result<()> {
    let settings = reloader.settings();
    let [ca, cert, key, creds] = ["--nats-ca", "--nats-cert", "--nats-key", "--nats-creds"]
        .map(|flag| ClientFile::of(&settings, flag));
    let nats = move |inputs: &mut Inputs| {
        check_tls_files(inputs, &ca, &cert, &key)?;
        for file in [&ca, &cert, &key].into_iter().flatten() {
            inputs.file(file.flag, &file.path, refuse_bom)?;
        }
        creds
            .iter()
            .try_for_each(|file| inputs.file(file.flag, &file.path, NatsCreds::parse).map(drop))
    };
    reloader.follow(NATS, nats).map_err(usage)?;
    let databases = [
        ["--postgres-ca", "--postgres-cert", "--postgres-key"],
        ["--scylla-ca", "--scylla-cert", "--scylla-key"],
    ]
    .map(|flags| flags.map(|flag| ClientFile::of(&settings, flag)));
    let database = move |inputs: &mut Inputs| {
        databases.iter().try_for_each(|[ca, cert, key]| check_tls_files(inputs, ca, cert, key))
    };
    reloader.follow(DATABASE, database).map(drop).map_err(usage)
}

/// A client keeps the path that it had at the start.
struct ClientFile {
    flag: &'static str,
    path: PathBuf,
}

impl ClientFile {
    fn of(settings: &Settings, flag: &'static str) -> Option<Self> {
        Some(Self { flag, path: settings.get(flag)?.last()?.into() })
    }
}

fn check_tls_files(
    inputs: &mut Inputs,
    ca: &Option<ClientFile>,
    cert: &Option<ClientFile>,
    key: &Option<ClientFile>,
) -> Result<(), String> {
    if let Some(ca) = ca {
        inputs.authorities(ca.flag, &ca.path)?;
    }
    if let (Some(cert), Some(key)) = (cert, key) {
        inputs.key_pair((cert.flag, &cert.path), (key.flag, &key.path))?;
    }
    Ok(())
}

/// The NATS client would overlook the block that follows the mark.
fn refuse_bom(file: &[u8]) -> Result<(), String> {
    match file.starts_with("\u{feff}-----".as_bytes()) {
        true => Err("it starts with a byte order mark; save it without one".into()),
        false => Ok(()),
    }
}
