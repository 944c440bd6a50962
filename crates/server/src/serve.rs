//! `tidings serve`: checks the settings, starts a node, and shuts it down at a signal.

use std::{net::SocketAddr, time::Duration};

use anyhow::Context;
use prometheus_client::registry::Registry;
use tidings_admin::AdminListener;
use tidings_bus::Role;
use tidings_edge::Edge;
use tidings_files::Storage;
use tidings_gateway::ClientListener;
use tidings_idgen::Clock;
use tidings_protocol::Action;
use tidings_reload::Reloader;
use tidings_store::Embedded;
use tokio::{
    net::{TcpListener, TcpSocket},
    signal::unix::{SignalKind, signal},
};

use crate::{
    backend::Backend,
    config::SettingOrigins,
    exit::{self, Exit},
    files,
    http_client::SharedClient,
    infrastructure::{self, Credentials, Opened, Secrets},
    logging, node, reload,
    settings::ServeArgs,
    systemd::Systemd,
};

/// The kernel's queue of sockets to accept. It is long, since many clients may reconnect at once.
const ACCEPT_BACKLOG: u32 = 8192;
/// How long start-up waits for the lanes before it prints the addresses anyway.
const READINESS_TIMEOUT: Duration = Duration::from_secs(5);
const MEMORY_RELEASE_INTERVAL: Duration = Duration::from_secs(1);

const DEMO_WARNING: &str = "\
Demo mode: anybody on this machine can get a token for any name. Never use it in production.";
const DEMO_HINT: &str = "\
Chat between two tabs at the `Web` address below, or between two more terminals:
  tidings chat alice --to bob
  tidings chat bob --to alice
";

/// The result of every check that needs no data folder, port or connection. `tidings config check`
/// stops here.
pub struct CheckedSettings {
    reloader: Reloader,
    edge: Edge,
    backend: Backend,
    credentials: Credentials,
    bucket: Option<Storage>,
    pub push: tidings_push::Settings,
}

impl CheckedSettings {
    pub fn new(args: &ServeArgs, origins: &SettingOrigins) -> anyhow::Result<Self> {
        let reloader = origins.reloader().map_err(reload::usage)?;
        let checked = Self::load(args, reloader).map_err(|error| origins.name_file_keys(error))?;
        reload::warn_of_dates(&checked.reloader, &[]);
        Ok(checked)
    }

    fn load(args: &ServeArgs, reloader: Reloader) -> anyhow::Result<Self> {
        let mut addresses =
            [args.listen, args.admin_listen].into_iter().chain(args.edge.admin_tls_listen);
        if let Some(open) = addresses.find(|address| args.demo && !address.ip().is_loopback()) {
            return Err(Exit::Usage.because(format!(
                "--demo gives anybody a token, so it listens only on loopback, not on {open}"
            )));
        }
        if args.listen == args.admin_listen && args.listen.port() != 0 {
            return Err(Exit::Usage
                .because(format!("--listen and --admin-listen are both {}", args.listen)));
        }
        if args
            .quotas()
            .get(&Action::Storage)
            .unwrap_or(&Action::Storage.default_quota())
            .burst
            .get() as u64
            <= args.files.max_file_size
        {
            tracing::warn!(
                "a file of --max-file-size does not fit the `storage` quota; raise its burst with --quota"
            );
        }
        let http_client = SharedClient::new(&args.http_client, &reloader);
        Ok(Self {
            edge: args.edge.open(&reloader)?,
            backend: args.backend.open(&http_client, &reloader)?,
            credentials: infrastructure::check(args, &http_client, &reloader)?,
            bucket: args.files.s3.follow(&args.http_client, &reloader)?,
            push: args.push.open(&args.http_client, &reloader)?,
            reloader: reloader.clone(),
        })
    }
}

pub async fn run(args: ServeArgs, origins: SettingOrigins) -> anyhow::Result<()> {
    logging::start(args.log_level, args.log_format);
    // SIGHUP is caught from the start, so that an early reload does not end the process.
    let hangups = signal(SignalKind::hangup())?;
    let systemd = Systemd::start();
    origins.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let CheckedSettings { reloader, edge, backend, credentials, bucket, push } =
        CheckedSettings::new(&args, &origins)?;
    let (backend_summary, push_summary) = (backend.summary(), push.services.summary());
    let clock = Clock::offset_by(args.clock_offset_ms);
    let is_gateway = args.roles().contains(&Role::Gateway);
    let bind = || {
        anyhow::Ok((
            is_gateway.then(|| listen(args.listen, "--listen")).transpose()?,
            listen(args.admin_listen, "--admin-listen")?,
            args.edge.admin_tls_listen.map(|at| listen(at, "--admin-tls-listen")).transpose()?,
        ))
    };
    // Opening the data may upgrade it for good, so a port that is taken must stop the start first.
    // The ports are then released, or clients would hang on them during a long recovery.
    if let Err(taken) = bind() {
        // If the same server is running already, that explains more than the port does.
        if !args.cluster.is_cluster()? {
            Embedded::check_not_in_use(&args.keys.folder.data)?;
        }
        return Err(taken);
    }
    let (opened, Secrets { tokens, api_keys }) =
        infrastructure::open(&args, credentials, &reloader, clock).await?;
    tokio::spawn(reload::keep_reloading(reloader.clone(), hangups, systemd.clone()));
    let data = match opened {
        Opened::Folder(_) => args.keys.folder.data.display().to_string(),
        Opened::Cluster(_) => format!("keyspace {}", args.cluster.keyspace),
    };
    let bucket_name = bucket.as_ref().map(|bucket| bucket.name().to_owned());
    let file_storage = match (bucket, &opened) {
        (None, Opened::Folder(_)) => Some(files::in_data_folder(&args.keys.folder.data)?),
        (bucket, _) => bucket,
    };
    let (clients, admin, secure) = bind()?;
    let admin_at = admin.local_addr()?;
    let secure_at = secure.as_ref().map(TcpListener::local_addr).transpose()?;

    // Signals are caught only from here on. Until now there was nothing to shut down.
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut stopped =
        async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
    let mut registry = Registry::with_prefix("tidings");
    edge.register(&mut registry);
    reloader.register(&mut registry);
    if is_gateway {
        tokens.start_fetching(&mut registry);
    }
    let node = node::start(
        opened.join(&args, admin_at, clock).await?,
        tokens,
        reloader,
        backend,
        (file_storage, push),
        &args,
        &mut registry,
    )
    .await?;
    let secure = secure.zip(edge.tls());
    let files = tidings_files::routes(node.frontend.files.clone());
    let admin = AdminListener {
        tcp: admin,
        secure,
        timeout: args.hello_timeout,
        api_keys,
        registry,
        files: files.clone(),
    };
    tokio::spawn(node.frontend.admin.serve(admin));
    let health = node.frontend.admin.health();
    tokio::spawn(keep_releasing_memory());
    let ready = async {
        while !health.reasons_not_ready().is_empty() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    if tokio::time::timeout(READINESS_TIMEOUT, ready).await.is_err() {
        tracing::warn!("not ready yet: {}", health.reasons_not_ready().join("; "));
    }
    if args.demo {
        print_startup_line(DEMO_WARNING)?;
        print_startup_line(if edge.tls().is_none() { DEMO_HINT } else { "" })?;
    }
    origins
        .file
        .iter()
        .try_for_each(|file| print_startup_line(format!("Config:  {}", file.display())))?;
    print_startup_line(format!("Data:    {data}"))?;
    if let Some(bucket) = bucket_name {
        print_startup_line(format!("Files:   {bucket}"))?;
    }
    if let Some(retention) = args.history_retention {
        print_startup_line(format!("History: deleted after {}", with_unit_name(retention)))?;
    }
    if !backend_summary.is_empty() {
        print_startup_line(format!("Backend: {}", backend_summary.join("; ")))?;
    }
    if !push_summary.is_empty() {
        print_startup_line(format!("Push:    {}", push_summary.join("; ")))?;
    }
    if let Some(clients) = clients {
        let scheme = if edge.tls().is_some() { "wss" } else { "ws" };
        let address = clients.local_addr()?;
        if args.demo {
            print_startup_line(format!("Web:     {}://{address}/", scheme.replace("ws", "http")))?;
        }
        print_startup_line(format!("Clients: {scheme}://{address}/v1/ws"))?;
        node.frontend.discovery.warm_up();
        let listener = ClientListener {
            tcp: clients,
            edge,
            demo: args.demo,
            invite_url: args.invite_url(),
            files,
        };
        let health = health.clone();
        tokio::spawn(
            node.frontend.gateway.serve_clients(listener, move || health.reasons_not_ready()),
        );
    }
    print_startup_line(format!("Admin:   http://{admin_at}"))?;
    if let Some(secure_at) = secure_at {
        print_startup_line(format!("         https://{secure_at}"))?;
    }
    tokio::spawn(systemd.clone().report_readiness(move || health.reasons_not_ready()));

    tokio::select! {
        () = stopped() => {}
        () = node.outlives_its_data() => anyhow::bail!("the cluster was upgraded, restored or reset while this node ran; start it again"),
    }
    systemd.stopping();
    tracing::info!("shutting down; a second signal stops at once");
    tokio::select! {
        () = node.shut_down(args.drain_time) => {}
        () = stopped() => {}
    }
    Ok(())
}

/// The allocator returns freed memory to the system only while it is busy, so without this a quiet
/// server would stay at its peak size.
async fn keep_releasing_memory() {
    loop {
        tokio::time::sleep(MEMORY_RELEASE_INTERVAL).await;
        mimalloc::collect(false);
    }
}

/// Spells out the unit, since `6m`, six minutes, is easily taken for six months.
fn with_unit_name(time: Duration) -> String {
    let units = [("days", 86_400.0), ("hours", 3600.0), ("minutes", 60.0)];
    let (unit, seconds) = units
        .into_iter()
        .find(|(_, unit)| time.as_secs_f64() >= 2.0 * unit)
        .unwrap_or(("seconds", 1.0));
    format!("{:.0} {unit}", time.as_secs_f64() / seconds)
}

/// With JSON logs the line is logged instead, so that a collector of both streams gets only JSON.
fn print_startup_line(line: impl AsRef<str>) -> anyhow::Result<()> {
    match line.as_ref() {
        line if !logging::is_json() => return exit::print(line),
        "" => {}
        line => tracing::info!("{}", line.trim()),
    }
    Ok(())
}

fn listen(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(ACCEPT_BACKLOG)
    };
    bind()
        .with_context(|| format!("cannot listen on {address} (choose another address with {flag})"))
}
