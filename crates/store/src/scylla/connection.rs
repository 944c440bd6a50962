//! The driver's session: its settings, and its replacement after an outage.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::future::join_all;
use parking_lot::RwLock;
use scylla::{
    client::{
        execution_profile::ExecutionProfile, session::Session, session_builder::SessionBuilder,
    },
    policies::{
        load_balancing::DefaultPolicy, speculative_execution::SimpleSpeculativeExecutionPolicy,
    },
    statement::Consistency,
};
use tokio::{
    net::TcpStream,
    time::{sleep, timeout},
};

use super::{ScyllaOptions, topology};
use crate::DatabaseError;

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
pub const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
const TCP_TIMEOUT: Duration = Duration::from_secs(2);
/// Long enough to get past a node that accepts connections and then says nothing.
const SESSION_TIMEOUT: Duration = Duration::from_secs(20);
const KEEPALIVE: Duration = Duration::from_secs(2);
/// The delay before a request is also sent to a second node, in case the first is frozen.
const SPECULATIVE_DELAY: Duration = Duration::from_secs(1);
const WATCH_INTERVAL: Duration = Duration::from_millis(500);

pub struct Connection {
    pub options: ScyllaOptions,
    pub datacenter: String,
    builder: SessionBuilder,
    session: RwLock<Arc<Session>>,
}

impl Connection {
    pub async fn connect(options: ScyllaOptions) -> Result<Arc<Self>, DatabaseError> {
        options.check()?;
        let mut profile = profile(options.datacenter.as_deref()).into_handle();
        let mut builder = SessionBuilder::new()
            .known_nodes(&options.nodes)
            .tls_context(options.tls_config()?)
            .default_execution_profile_handle(profile.clone())
            .connection_timeout(TCP_TIMEOUT)
            .keepalive_interval(KEEPALIVE)
            .keepalive_timeout(REQUEST_TIMEOUT)
            .keyspaces_to_fetch([&options.keyspace])
            .fetch_full_schema_metadata(false)
            .auto_await_schema_agreement(false)
            .schema_agreement_interval(Duration::from_millis(50));
        if let Some((user, password)) = options.user.as_ref().zip(options.password.as_ref()) {
            builder = builder.user(user, password);
        }
        let session = start(&builder, &options).await?;
        let datacenter = topology::local_datacenter(&session.get_cluster_state(), &options)?;
        profile.map_to_another_profile(self::profile(Some(&datacenter)));
        let session = RwLock::new(Arc::new(session));
        let connection = Arc::new(Self { options, datacenter, builder, session });
        if !connection.reaches_a_node(&connection.session()) {
            return Err(connection.nodes_out_of_reach());
        }
        tokio::spawn(watch(Arc::downgrade(&connection)));
        Ok(connection)
    }

    pub fn session(&self) -> Arc<Session> {
        self.session.read().clone()
    }

    pub fn reaches_a_node(&self, session: &Session) -> bool {
        topology::nodes(&session.get_cluster_state(), &self.datacenter).up > 0
    }

    /// The driver connects to the addresses that nodes advertise, which may differ from `--scylla`.
    fn nodes_out_of_reach(&self) -> DatabaseError {
        let cluster = self.session().get_cluster_state();
        let addresses: Vec<_> =
            cluster.get_nodes_info().iter().map(|node| node.address.to_string()).collect();
        DatabaseError::Unreachable(format!(
            "{} answers, but no node of {} does at the address that it gives ({}). Set each \
             node's broadcast_rpc_address to one that this machine reaches and that any \
             certificate lists",
            self.options.server(),
            self.datacenter,
            addresses.join(", ")
        ))
    }

    /// Checked before a reconnect, because the driver logs an error for every session that fails to
    /// start.
    async fn a_node_listens(&self) -> bool {
        let attempts =
            self.options.nodes.iter().map(|node| timeout(TCP_TIMEOUT, TcpStream::connect(node)));
        join_all(attempts).await.iter().any(|attempt| matches!(attempt, Ok(Ok(_))))
    }
}

fn profile(datacenter: Option<&str>) -> ExecutionProfile {
    let mut routing = DefaultPolicy::builder().token_aware(true).permit_dc_failover(false);
    if let Some(datacenter) = datacenter {
        routing = routing.prefer_datacenter(datacenter.into());
    }
    let speculative =
        SimpleSpeculativeExecutionPolicy { max_retry_count: 1, retry_interval: SPECULATIVE_DELAY };
    ExecutionProfile::builder()
        .consistency(Consistency::LocalQuorum)
        .request_timeout(Some(REQUEST_TIMEOUT))
        .load_balancing_policy(routing.build())
        .speculative_execution_policy(Some(Arc::new(speculative)))
        .build()
}

async fn start(
    builder: &SessionBuilder,
    options: &ScyllaOptions,
) -> Result<Session, DatabaseError> {
    timeout(SESSION_TIMEOUT, Box::pin(builder.build()))
        .await
        .map_err(|_| DatabaseError::unreachable(options, "it does not answer"))?
        .map_err(|error| DatabaseError::connecting(options, error))
}

/// The driver's reconnect back-off grows to ten seconds, and no stable setting shortens it. That
/// does no harm while one node is connected, since any node serves any request. When none is, a
/// new session cuts the wait short. Prepared statements carry over.
async fn watch(connection: Weak<Connection>) {
    loop {
        sleep(WATCH_INTERVAL).await;
        let Some(connection) = connection.upgrade() else { return };
        if connection.reaches_a_node(&connection.session()) || !connection.a_node_listens().await {
            continue;
        }
        match start(&connection.builder, &connection.options).await {
            Ok(session) if connection.reaches_a_node(&session) => {
                *connection.session.write() = Arc::new(session);
                tracing::info!("connected to {} again", connection.options.server());
            }
            Ok(_) => {}
            Err(error) => tracing::debug!("{error}"),
        }
    }
}
