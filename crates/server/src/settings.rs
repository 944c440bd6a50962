//! The settings of `tidings serve`.

use std::{collections::BTreeMap, net::SocketAddr, num::NonZeroU32, time::Duration};

use clap::builder::BoolishValueParser;
use tidings_bus::Role;
use tidings_protocol::{Action, Quota, Rate};
use tidings_schema::invite::InviteUrl;
use tracing::level_filters::LevelFilter;

use crate::{
    backend::BackendArgs,
    cluster::ClusterArgs,
    edge::EdgeArgs,
    files::FileArgs,
    http_client::HttpClientArgs,
    keys::KeyArgs,
    logging::{LogFormat, log_format},
    logins::LoginArgs,
    parse::{address, duration, period},
    push::PushArgs,
    search::SearchArgs,
};

const EXAMPLES: &str = "\
Examples:
  tidings serve --demo
  tidings serve --data /var/lib/tidings --listen 0.0.0.0:7400
  tidings serve --rate 5/s --burst 20 --quota read=10/s:50 --quota storage=100MiB/d:20MiB
  tidings serve --config tidings.toml
  tidings serve --nats nats://10.0.0.2:4222 --scylla 10.0.0.3:9042 --roles gateway";

/// Run the server
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ServeArgs {
    /// Serve a web chat, and hand a token to any name that asks. Listens only on loopback
    #[arg(long, env = "TIDINGS_DEMO", value_parser = BoolishValueParser::new())]
    pub demo: bool,
    #[command(flatten)]
    pub keys: KeyArgs,
    /// Where clients connect
    #[arg(long, env = "TIDINGS_LISTEN", default_value = "127.0.0.1:7400", value_name = "ADDR", value_parser = address)]
    pub listen: SocketAddr,
    /// Where /metrics and the admin API are served. Keep it private
    #[arg(long, env = "TIDINGS_ADMIN_LISTEN", default_value = "127.0.0.1:7401", value_name = "ADDR", value_parser = address)]
    pub admin_listen: SocketAddr,

    /// How fast a user may send messages
    #[arg(long, env = "TIDINGS_RATE", default_value_t = Action::Send.default_quota().rate, help_heading = "Limits")]
    rate: Rate,
    /// How many messages a user may send at once
    #[arg(long, env = "TIDINGS_BURST", default_value_t = Action::Send.default_quota().burst, help_heading = "Limits")]
    burst: NonZeroU32,
    /// The quota of another kind of request, or of storage or reach; `tidings quota list` shows them
    #[arg(long, env = "TIDINGS_QUOTA", value_name = "ACTION=RATE:BURST", value_delimiter = ',', value_parser = quota, help_heading = "Limits")]
    quota: Vec<(Action, Quota)>,
    /// Connections on this node; more are closed with 1013
    #[arg(
        long,
        env = "TIDINGS_MAX_CONNECTIONS",
        default_value_t = 100_000,
        value_name = "N",
        help_heading = "Limits"
    )]
    pub max_connections: usize,

    /// How long events wait for an offline user, and keys are remembered
    #[arg(long, env = "TIDINGS_INBOX_RETENTION", default_value = "30d", value_name = "TIME", value_parser = period, help_heading = "Times")]
    pub inbox_retention: Duration,
    /// How long messages are kept, such as 90d or 6months [default: for ever]
    #[arg(long, env = "TIDINGS_HISTORY_RETENTION", value_name = "TIME", value_parser = period, help_heading = "Times")]
    pub history_retention: Option<Duration>,
    /// How long a report is kept, with its copy of the message
    #[arg(long, env = "TIDINGS_REPORT_RETENTION", default_value = "30d", value_name = "TIME", value_parser = period, help_heading = "Times")]
    pub report_retention: Duration,
    /// How long a streamed message stays open without an append
    #[arg(long, env = "TIDINGS_STREAM_TIMEOUT", default_value = "60s", value_name = "TIME", value_parser = period, help_heading = "Times")]
    pub stream_timeout: Duration,
    /// How long a new socket has to say hello
    #[arg(long, env = "TIDINGS_HELLO_TIMEOUT", default_value = "10s", value_name = "TIME", value_parser = period, help_heading = "Times")]
    pub hello_timeout: Duration,
    /// The longest that a connection goes without a frame from the server
    #[arg(long, env = "TIDINGS_HEARTBEAT", default_value = "25s", value_name = "TIME", value_parser = period, help_heading = "Times")]
    pub heartbeat: Duration,
    /// When a peer that answers no ping is dropped
    #[arg(long, env = "TIDINGS_IDLE_TIMEOUT", default_value = "60s", value_name = "TIME", value_parser = period, help_heading = "Times")]
    pub idle_timeout: Duration,
    /// How long a user still shows as online after disconnecting
    #[arg(long, env = "TIDINGS_PRESENCE_GRACE", default_value = "5s", value_name = "TIME", value_parser = duration, help_heading = "Times")]
    pub presence_grace: Duration,
    /// The longest time over which connections are closed at shutdown
    #[arg(long, env = "TIDINGS_DRAIN_TIME", default_value = "5s", value_name = "TIME", value_parser = duration, help_heading = "Times")]
    pub drain_time: Duration,

    /// How often deleted, edited and expired data is taken out of the files of the data folder and the search index
    #[arg(long, env = "TIDINGS_COMPACT_EVERY", default_value = "24h", value_name = "TIME", value_parser = period, help_heading = "Times")]
    pub compact_every: Duration,

    /// Your app's page for invite links, such as https://app.example.com/join/{code}. GET /i/CODE redirects there
    #[arg(
        long,
        env = "TIDINGS_INVITE_URL",
        value_name = "URL",
        help_heading = "People and places"
    )]
    invite_url: Option<InviteUrl>,
    /// Let every user find every other by name, and read their profile
    #[arg(long, env = "TIDINGS_OPEN_USER_DIRECTORY", value_parser = BoolishValueParser::new(), help_heading = "People and places")]
    pub open_user_directory: bool,
    /// Fill an empty profile from the token's `name` and `picture`
    #[arg(long, env = "TIDINGS_PROFILE_FROM_TOKEN", value_parser = BoolishValueParser::new(), help_heading = "People and places")]
    pub profile_from_token: bool,

    #[command(flatten)]
    pub files: FileArgs,
    #[command(flatten)]
    pub logins: LoginArgs,
    #[command(flatten)]
    pub edge: EdgeArgs,
    #[command(flatten)]
    pub backend: BackendArgs,
    #[command(flatten)]
    pub push: PushArgs,
    #[command(flatten)]
    pub search: SearchArgs,
    #[command(flatten)]
    pub http_client: HttpClientArgs,

    /// off, error, warn, info, debug or trace
    #[arg(long, env = "TIDINGS_LOG_LEVEL", default_value = "info", value_name = "LEVEL")]
    pub log_level: LevelFilter,
    /// text, or json for one object per line
    #[arg(long, env = "TIDINGS_LOG_FORMAT", default_value = "text", value_name = "FORMAT", value_parser = log_format)]
    pub log_format: LogFormat,
    /// Shifts this node's wall clock, to rehearse skew
    #[arg(
        long,
        env = "TIDINGS_CLOCK_OFFSET_MS",
        default_value_t = 0,
        allow_negative_numbers = true,
        hide = true
    )]
    pub clock_offset_ms: i64,

    /// What this node does: any of gateway, delivery and presence
    #[arg(long, env = "TIDINGS_ROLES", default_value = "gateway,delivery,presence", value_delimiter = ',', value_parser = role, help_heading = "Cluster")]
    roles: Vec<Role>,
    /// What `tidings health` calls this node [default: its admin address]
    #[arg(long, env = "TIDINGS_NODE_NAME", value_name = "NAME", help_heading = "Cluster")]
    pub node_name: Option<String>,
    #[command(flatten)]
    pub cluster: ClusterArgs,
}

impl ServeArgs {
    pub fn roles(&self) -> Vec<Role> {
        Role::ALL.into_iter().filter(|role| self.roles.contains(role)).collect()
    }

    /// With `--demo`, invite links lead to the web chat.
    pub fn invite_url(&self) -> Option<InviteUrl> {
        self.invite_url.clone().or_else(|| "/#/invite/{code}".parse().ok().filter(|_| self.demo))
    }

    pub fn quotas(&self) -> BTreeMap<Action, Quota> {
        self.quota
            .iter()
            .copied()
            .chain([(Action::Send, Quota { rate: self.rate, burst: self.burst })])
            .collect()
    }
}

fn role(text: &str) -> Result<Role, String> {
    let found = Role::ALL.into_iter().find(|role| role.as_str().eq_ignore_ascii_case(text.trim()));
    found.ok_or_else(|| "expected gateway, delivery or presence".into())
}

fn quota(text: &str) -> Result<(Action, Quota), String> {
    let expected = || "expected ACTION=RATE:BURST, such as read=50/s:200".to_owned();
    let (action, (rate, burst)) = text
        .split_once('=')
        .and_then(|(action, rest)| Some((action, rest.split_once(':')?)))
        .ok_or_else(expected)?;
    match action.parse()? {
        Action::Send => Err("the quota of sending is set with --rate and --burst".into()),
        action => Ok((action, Quota { rate: rate.parse()?, burst: Quota::parse_burst(burst)? })),
    }
}
