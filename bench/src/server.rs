//! The server under test: a child process with data of its own.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, Result, bail, ensure};
use jsonwebtoken::{EncodingKey, Header};
use rand::distr::{Alphanumeric, SampleString};
use serde_json::Value;
use tidings_protocol::{Action, admin::Health};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    time::{sleep, timeout},
};

use crate::{
    backend::Backend,
    cores,
    metrics::Metrics,
    process::{self, Process},
    report::Report,
    storage::{self, Storage},
};

/// The quotas are too high to reach, but the limiter still charges every request.
const DEFAULT_FLAGS: [(&str, &str); 6] = [
    ("--listen", "127.0.0.1:0"),
    ("--admin-listen", "127.0.0.1:0"),
    ("--rate", "1000000/s"),
    ("--burst", "1000000"),
    ("--drain-time", "100ms"),
    ("--log-level", "warn"),
];
const OTHER_QUOTAS: &str = "1000000/s:1000000";
const STORAGE_QUOTA: &str = "1TiB/s:4000MiB";
const READINESS_INTERVAL: Duration = Duration::from_millis(20);

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// The server binary [default: the `tidings` beside this program]
    #[arg(long, global = true, value_name = "PATH")]
    server: Option<PathBuf>,
    /// One more argument for `tidings serve`, such as --serve-arg=--heartbeat=5s; repeatable
    #[arg(long, global = true, value_name = "ARG", allow_hyphen_values = true)]
    serve_arg: Vec<String>,
    #[command(flatten)]
    pub storage: storage::Options,
    /// Let the server and the load run on any core
    #[arg(long, global = true)]
    no_pin: bool,
}

impl Options {
    /// Returns the server's core, if pinning is on, and pins this process to another.
    pub fn core(&self) -> Result<Option<u32>> {
        (!self.no_pin).then(cores::pin_generator).transpose()
    }
}

/// Dropping it kills the server and removes its data folder.
pub struct Server {
    child: Option<Child>,
    command: Command,
    key: EncodingKey,
    admin_url: String,
    api_key: String,
    pinned: bool,
    pub storage: Storage,
    pub time_limit: Duration,
    pub clients_url: String,
}

impl Server {
    /// `flags` are the workload's own.
    pub async fn start(options: &Options, flags: &[String], time_limit: Duration) -> Result<Self> {
        let mut home = env::current_exe()?;
        home.pop();
        let binary = options.server.clone().unwrap_or_else(|| home.join("tidings"));
        let binary = fs::canonicalize(&binary).with_context(|| {
            format!("no server at {}; build the workspace or pass --server", binary.display())
        })?;
        let storage = Storage::create(&options.storage, &home)?;
        let [secret, api_key] = [48, 48].map(|n| Alphanumeric.sample_string(&mut rand::rng(), n));
        let key = EncodingKey::from_secret(secret.as_bytes())?;

        let core = options.core()?;
        let mut command = command(&binary, core, &[&options.serve_arg, flags].concat());
        command.envs(storage.variables());
        command.env("TIDINGS_JWT_SECRET", secret).env("TIDINGS_API_KEY", &api_key);
        let mut server = Self {
            child: None,
            command,
            key,
            api_key,
            admin_url: String::new(),
            pinned: core.is_some(),
            storage,
            time_limit,
            clients_url: String::new(),
        };
        server.launch().await?;
        Ok(server)
    }

    /// Starts a process on the data as it is, and waits until it is ready.
    pub async fn launch(&mut self) -> Result<()> {
        let time_limit = self.time_limit;
        let started = async {
            self.spawn().await?;
            while self.admin("readyz").is_err() {
                sleep(READINESS_INTERVAL).await;
            }
            Ok(())
        };
        timeout(time_limit, started).await.context("the server did not start")?
    }

    async fn spawn(&mut self) -> Result<()> {
        let child = self.child.insert(self.command.spawn().context("cannot run the server")?);
        let stdout = child.stdout.take().context("the server has no output")?;
        let mut lines = BufReader::new(stdout).lines();
        (self.clients_url, self.admin_url) = Default::default();
        while self.clients_url.is_empty() || self.admin_url.is_empty() {
            let Some(line) = lines.next_line().await? else {
                bail!("the server ended before it was ready ({})", child.wait().await?);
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

    /// Ends the process gracefully, so that the next one need not wait for its leases.
    pub async fn shut_down(&mut self) -> Result<()> {
        let terminate = format!("kill -TERM {}", self.process()?.0);
        let mut child = self.child.take().context("the server is not running")?;
        Command::new("sh").args(["-c", &terminate]).status().await?;
        let status = timeout(self.time_limit, child.wait()).await;
        let status = status.context("the server did not shut down")??;
        ensure!(status.success(), "the server failed to shut down ({status})");
        Ok(())
    }

    /// Replaces the process, which empties its caches.
    pub async fn restart(&mut self) -> Result<()> {
        self.shut_down().await?;
        self.launch().await
    }

    /// Sets an environment variable for the processes that are started from now on.
    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.command.env(name, value);
    }

    /// Fails if the server ended by itself.
    pub async fn stop(&mut self) -> Result<()> {
        process::end(&mut self.child).await
    }

    /// Kills the server, and returns how long the next takes to be ready.
    pub async fn crash(&mut self) -> Result<Duration> {
        self.stop().await?;
        let began = Instant::now();
        self.launch().await.map(|()| began.elapsed())
    }

    pub fn process(&self) -> Result<Process> {
        Process::of(&self.child)
    }

    /// The lines that every report starts with.
    pub fn report(&self, workload: &str) -> Report {
        let mut report = Report::default();
        report.add("workload", workload);
        match &self.storage {
            Storage::Folder(_) => report.add("mode", "embedded"),
            Storage::Cluster { keyspace, .. } => {
                report.add("mode", "cluster");
                report.add("keyspace", keyspace.as_str());
            }
        }
        report.add("pinned", self.pinned);
        report
    }

    pub fn token(&self, user: &str) -> Result<String> {
        let expiry = SystemTime::UNIX_EPOCH.elapsed()? + Duration::from_hours(72);
        let claims = serde_json::json!({ "sub": user, "exp": expiry.as_secs() });
        Ok(jsonwebtoken::encode(&Header::default(), &claims, &self.key)?)
    }

    /// Blocks the thread, so call it outside the measured time.
    pub fn metrics(&self) -> Result<Metrics> {
        self.admin("metrics").map(Metrics).context("cannot read the server's metrics")
    }

    /// It blocks too.
    pub fn health(&self) -> Result<Health> {
        let text = self.admin("v1/admin/health").context("cannot read the server's health")?;
        Ok(serde_json::from_str(&text)?)
    }

    /// The rows that the lanes have committed since the process began. It blocks too.
    pub fn rows_written(&self) -> Result<f64> {
        self.metrics()?.get("tidings_rows_total")
    }

    /// Calls the backend API. It blocks too.
    pub fn api(&self, r#type: &str, fields: &Value) -> Result<Value> {
        self.backend().call_blocking(r#type, fields)
    }

    /// It serves until the next restart, which changes the port.
    pub fn backend(&self) -> Backend {
        Backend::new(&self.admin_url, &self.api_key, self.time_limit)
    }

    fn admin(&self, path: &str) -> Result<String> {
        let request = ureq::get(format!("{}/{path}", self.admin_url));
        let request = request.header("authorization", format!("Bearer {}", self.api_key));
        let request = request.config().proxy(None).timeout_global(Some(self.time_limit)).build();
        Ok(request.call()?.into_body().read_to_string()?)
    }
}

fn command(binary: &Path, core: Option<u32>, extra: &[String]) -> Command {
    let mut command = cores::command(core, binary);
    let others = Action::ALL.into_iter().filter(|action| *action != Action::Send);
    let is_given = |action: &Action| {
        extra.iter().any(|flag| flag.starts_with(&format!("--quota={}=", action.as_str())))
    };
    let quotas = others.filter(|action| !is_given(action)).map(|action| {
        let quota = if action == Action::Storage { STORAGE_QUOTA } else { OTHER_QUOTAS };
        format!("--quota={}={quota}", action.as_str())
    });
    command.arg("serve").args(quotas).args(extra);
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
    command.env("TIDINGS_CONFIG", "/dev/null");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true);
    command
}
