//! Starts this process's node with the settings of `tidings serve`.

use prometheus_client::registry::Registry;
use tidings_api::DenyList;
use tidings_auth::Tokens;
use tidings_files::{Storage, StorageSettings};
use tidings_node::{FrontendSettings, Node, NodeSettings};
use tidings_reload::Reloader;

use crate::{backend::Backend, infrastructure::Infrastructure, settings::ServeArgs};

/// File descriptors kept for the store, the admin listener, and calls to other servers.
const RESERVED_DESCRIPTORS: usize = 1536;
/// Extra sockets, for clients that have not said `hello` yet or are being refused.
const SPARE_SOCKETS: usize = 8192;

pub async fn start(
    infrastructure: Infrastructure,
    tokens: Tokens,
    keys: Reloader,
    Backend { denied, before_send, webhooks }: Backend,
    (storage, push): (Option<Storage>, tidings_push::Settings),
    args: &ServeArgs,
    registry: &mut Registry,
) -> anyhow::Result<Node> {
    let Infrastructure { bus, store, dataset, clock } = infrastructure;
    let ServeArgs { hello_timeout, heartbeat, idle_timeout, .. } = *args;
    let (max_connections, max_sockets) = socket_limits(args.max_connections);
    let gateway = tidings_gateway::Settings {
        hello_timeout,
        heartbeat,
        idle_timeout,
        max_connections,
        max_sockets,
    };
    let settings = NodeSettings {
        roles: args.roles(),
        frontend: FrontendSettings {
            tokens,
            keys,
            deny: DenyList::new(denied),
            before_send,
            gateway,
            invite_url: args.invite_url(),
            report_retention: args.report_retention,
            opens_user_directory: args.open_user_directory,
            files: args.files.settings()?,
            file_storage: StorageSettings { storage, disk_reserve: args.files.file_disk_reserve },
            push,
            search: args.search.open(&args.keys.folder.data, args.compact_every)?,
        },
        quotas: args.quotas(),
        presence_grace: args.presence_grace,
        inbox_retention: args.inbox_retention,
        history_retention: args.history_retention,
        stream_timeout: args.stream_timeout,
        webhooks,
    };
    Ok(Node::start(bus, store, dataset, clock, settings, registry).await?)
}

/// Raises the limit on open files, and returns the most connections and sockets that it allows.
fn socket_limits(wanted: usize) -> (usize, usize) {
    let descriptors = rlimit::increase_nofile_limit(u64::MAX).map_or(1024, |limit| limit as usize);
    let sockets = (descriptors - RESERVED_DESCRIPTORS.min(descriptors / 2))
        .min(wanted.saturating_add(SPARE_SOCKETS));
    let connections = wanted.min(sockets - SPARE_SOCKETS.min(sockets / 32));
    if connections < wanted {
        tracing::warn!(
            "the limit of {descriptors} open files allows only {connections} connections; raise it with `ulimit -n`"
        );
    }
    (connections, sockets)
}
