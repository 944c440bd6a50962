//! The server under test: a child process with a data folder of its own.

use std::{
    env, fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, bail};
use jsonwebtoken::{EncodingKey, Header};
use rand::distr::{Alphanumeric, SampleString};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    time::timeout,
};

use crate::{cores, process::Process};

/// The quota is out of reach, but the limiter still charges every send.
const DEFAULT_FLAGS: [(&str, &str); 5] = [
    ("--listen", "127.0.0.1:0"),
    ("--admin-listen", "127.0.0.1:0"),
    ("--rate", "1000000/s"),
    ("--burst", "1000000"),
    ("--log-level", "warn"),
];

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// The server binary [default: the `tidings` beside this program]
    #[arg(long, global = true, value_name = "PATH")]
    server: Option<PathBuf>,
    /// One more argument for `tidings serve`, such as --serve-arg=--heartbeat=5s; repeatable
    #[arg(long, global = true, value_name = "ARG", allow_hyphen_values = true)]
    serve_arg: Vec<String>,
    /// Where to make the temporary data folder; use a real disk [default: this program's folder]
    #[arg(long, global = true)]
    dir: Option<PathBuf>,
    /// Let the server and the load run on any core
    #[arg(long, global = true)]
    no_pin: bool,
}

/// Dropping it kills the server and removes its data.
pub struct Server {
    child: Child,
    data: TempDir,
    key: EncodingKey,
    admin_url: String,
    patience: Duration,
    pub clients_url: String,
    pub process: Process,
    pub pinned: bool,
}

impl Server {
    pub async fn start(options: &Options, patience: Duration) -> Result<Self> {
        let mut home = env::current_exe()?;
        home.pop();
        let binary = options.server.clone().unwrap_or_else(|| home.join("tidings"));
        let binary = fs::canonicalize(&binary).with_context(|| {
            format!("no server at {}; build the workspace or pass --server", binary.display())
        })?;
        let parent = options.dir.as_ref().unwrap_or(&home);
        let data = TempDir::with_prefix_in("bench-data-", parent)
            .with_context(|| format!("cannot make a data folder in {}", parent.display()))?;
        let secret = Alphanumeric.sample_string(&mut rand::rng(), 48);
        let key = EncodingKey::from_secret(secret.as_bytes())?;

        let core = (!options.no_pin).then(cores::pin_generator).transpose()?;
        let child = command(&binary, core, &options.serve_arg)
            .env("TIDINGS_DATA", data.path())
            .env("TIDINGS_JWT_SECRET", secret)
            .spawn()
            .with_context(|| format!("cannot run {}", binary.display()))?;
        let mut server = Self {
            process: Process(child.id().context("the server ended at once")?),
            child,
            data,
            key,
            admin_url: String::new(),
            patience,
            clients_url: String::new(),
            pinned: core.is_some(),
        };
        timeout(patience, server.read_addresses()).await.context("the server did not start")??;
        Ok(server)
    }

    async fn read_addresses(&mut self) -> Result<()> {
        let stdout = self.child.stdout.take().context("the server has no output")?;
        let mut lines = BufReader::new(stdout).lines();
        while self.clients_url.is_empty() || self.admin_url.is_empty() {
            let Some(line) = lines.next_line().await? else {
                bail!("the server ended before it was ready ({})", self.child.wait().await?);
            };
            if let Some(url) = line.strip_prefix("Clients:") {
                self.clients_url = url.trim().to_owned();
            } else if let Some(url) = line.strip_prefix("Admin:") {
                self.admin_url = url.trim().to_owned();
            }
        }
        // A closed or full pipe would disturb the server.
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
        Ok(())
    }

    /// Fails if the server ended by itself.
    pub async fn stop(&mut self) -> Result<()> {
        if let Some(status) = self.child.try_wait()? {
            bail!("the server ended during the run ({status})");
        }
        Ok(self.child.kill().await?)
    }

    pub fn token(&self, user: &str) -> Result<String> {
        let expiry = SystemTime::UNIX_EPOCH.elapsed()? + Duration::from_hours(72);
        let claims = serde_json::json!({ "sub": user, "exp": expiry.as_secs() });
        Ok(jsonwebtoken::encode(&Header::default(), &claims, &self.key)?)
    }

    /// Blocks the thread, so call it outside the measured time.
    pub fn metrics(&self) -> Result<Metrics> {
        let request = ureq::get(format!("{}/metrics", self.admin_url));
        let request = request.config().proxy(None).timeout_global(Some(self.patience)).build();
        let text = request.call().and_then(|response| response.into_body().read_to_string());
        Ok(Metrics(text.context("cannot read the server's metrics")?))
    }

    pub fn disk_bytes(&self) -> Result<u64> {
        allocated_bytes(self.data.path()).context("cannot measure the data folder")
    }
}

fn command(binary: &Path, core: Option<u32>, extra: &[String]) -> Command {
    let mut command = Command::new(if core.is_some() { Path::new("taskset") } else { binary });
    if let Some(core) = core {
        command.arg("--cpu-list").arg(core.to_string()).arg(binary);
    }
    command.arg("serve").args(extra);
    for (flag, value) in DEFAULT_FLAGS {
        if !extra.iter().any(|argument| argument.split('=').next() == Some(flag)) {
            command.args([flag, value]);
        }
    }
    // The shell's settings may belong to a real deployment.
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"TIDINGS_") {
            command.env_remove(name);
        }
    }
    command.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true);
    command
}

/// Blocks in use, not lengths: a journal starts as a long, sparse file.
fn allocated_bytes(path: &Path) -> io::Result<u64> {
    let measured = fs::symlink_metadata(path).and_then(|metadata| {
        if !metadata.is_dir() {
            return Ok(metadata.blocks() * 512);
        }
        fs::read_dir(path)?.map(|entry| allocated_bytes(&entry?.path())).sum()
    });
    match measured {
        // Compaction removes files at any time.
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(0),
        other => other,
    }
}

/// One reading of `/metrics`.
pub struct Metrics(String);

impl Metrics {
    /// The sum over all labels.
    pub fn get(&self, name: &str) -> Result<f64> {
        let series = self.0.lines().filter_map(|line| line.strip_prefix(name));
        let values = series
            .filter(|rest| rest.starts_with([' ', '{']))
            .filter_map(|rest| rest.rsplit(' ').next()?.parse::<f64>().ok());
        values.reduce(|sum, value| sum + value).with_context(|| format!("no metric named {name}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_metric_is_summed_over_its_labels_and_a_missing_one_is_an_error() {
        let text = "# HELP rows 9\nrows{table=\"a b\"} 2\nrows{table=\"c\"} 3\nrows_x 7\nsent 1\n";
        let metrics = Metrics(text.into());
        assert_eq!((metrics.get("rows").unwrap(), metrics.get("sent").unwrap()), (5.0, 1.0));
        assert!(metrics.get("row").is_err());
    }
}
