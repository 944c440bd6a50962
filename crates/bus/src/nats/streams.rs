//! The streams of a namespace, and the settings that they need in order to lose nothing.

use std::time::Duration;

use async_nats::jetstream::{
    ErrorCode,
    stream::{Config, DiscardPolicy, PersistenceMode, Republish, StorageType},
};
use tokio::time::{Instant, sleep};

use super::{
    NatsError,
    batch::MAX_PAYLOAD,
    connection::{Connection, RequestError},
};

/// Outlasts two elections.
pub(super) const SETUP_TIMEOUT: Duration = Duration::from_secs(20);
const RETRY: Duration = Duration::from_millis(100);
/// A dead node's key stays this long.
const NODE_KEY_LIFE: Duration = Duration::from_secs(10);
pub(super) const LOCK_LIFE: Duration = Duration::from_secs(5);

/// A namespace has no hyphen, so no two of them share a name. Each generation has its own name and
/// subject, so a node from before a reset can neither append to the new journal nor purge it.
pub(super) fn journal(connection: &Connection, lane: u16, generation: u32) -> Config {
    // The first release has no generations, and its journals count as generation zero.
    let suffix =
        |mark| if generation == 0 { String::new() } else { format!("{mark}{generation:x}") };
    Config {
        name: format!("{}-journal-{lane}{}", connection.namespace, suffix('-')),
        subjects: vec![connection.subject(format_args!("journal.{lane}{}", suffix('.')))],
        storage: StorageType::File,
        num_replicas: connection.replicas,
        deny_delete: true,
        ..Config::default()
    }
}

/// The names of the journals that exist, of every generation.
pub(super) async fn journals(connection: &Connection) -> Result<Vec<String>, NatsError> {
    let (subjects, prefix) =
        (connection.subject("journal.>"), format!("{}-journal-", connection.namespace));
    let mut names =
        with_retries(connection, "list the journals", || connection.stream_names(&subjects))
            .await?;
    names.retain(|name| name.starts_with(&prefix));
    Ok(names)
}

/// The bucket's leader repeats each write on a plain subject. Unlike a consumer, that has no state
/// on a server, so nothing must be made again when one dies.
pub(super) fn roster(connection: &Connection) -> Config {
    let republish = Republish {
        source: key(connection, "nodes", ">"),
        destination: connection.subject("nodes.>"),
        headers_only: false,
    };
    Config { republish: Some(republish), ..bucket(connection, "nodes", NODE_KEY_LIFE) }
}

pub(super) fn lock(connection: &Connection) -> Config {
    bucket(connection, "lock", LOCK_LIFE)
}

pub(super) fn key(connection: &Connection, bucket: &str, key: &str) -> String {
    format!("$KV.{}-{bucket}.{key}", connection.namespace)
}

/// A key-value bucket, as NATS's own tools lay it out.
fn bucket(connection: &Connection, name: &str, max_age: Duration) -> Config {
    Config {
        name: format!("KV_{}-{name}", connection.namespace),
        subjects: vec![key(connection, name, ">")],
        storage: StorageType::File,
        num_replicas: connection.replicas,
        max_age,
        max_messages_per_subject: 1,
        discard: DiscardPolicy::New,
        allow_rollup: true,
        deny_delete: true,
        ..Config::default()
    }
}

/// Creates the stream if it is absent, and checks it if not.
pub(super) async fn ensure(connection: &Connection, wanted: Config) -> Result<(), NatsError> {
    let name = &wanted.name;
    let task = format!("set up stream {name}");
    let found = with_retries(connection, &task, || find_or_create(connection, &wanted)).await?;
    match problem_with(&found, &wanted) {
        Some(problem) => {
            Err(NatsError::Refused(format!("stream {name} on {connection} {problem}")))
        }
        None => Ok(()),
    }
}

pub(super) async fn find_or_create(
    connection: &Connection,
    wanted: &Config,
) -> Result<Config, RequestError> {
    let info = match connection.stream_info(&wanted.name).await {
        Err(fault) if fault.is(ErrorCode::STREAM_NOT_FOUND) => {
            connection.create_stream(wanted).await
        }
        found => found,
    };
    Ok(info?.config)
}

pub(super) async fn delete(connection: &Connection, name: String) -> Result<(), NatsError> {
    let attempt = || async {
        match connection.delete_stream(&name).await {
            Err(fault) if fault.is(ErrorCode::STREAM_NOT_FOUND) => Ok(()),
            outcome => outcome,
        }
    };
    with_retries(connection, &format!("delete stream {name}"), attempt).await
}

/// Tries again through an election, or a race with a node that is doing the same.
pub(super) async fn with_retries<T, F: Future<Output = Result<T, RequestError>>>(
    connection: &Connection,
    task: &str,
    attempt: impl Fn() -> F,
) -> Result<T, NatsError> {
    let deadline = Instant::now() + SETUP_TIMEOUT;
    loop {
        let fault = match attempt().await {
            Ok(done) => return Ok(done),
            Err(fault) => fault,
        };
        let is_late = Instant::now() >= deadline;
        if let Some(remedy) = remedy(&fault, is_late) {
            return Err(NatsError::Refused(format!(
                "cannot {task} on {connection} ({fault}): {remedy}"
            )));
        }
        if is_late {
            return Err(connection.unreachable(task, &fault));
        }
        sleep(RETRY).await;
    }
}

fn remedy(fault: &RequestError, is_late: bool) -> Option<&'static str> {
    let RequestError::Api(error) = fault else { return None };
    Some(match error.error_code() {
        ErrorCode::JETSTREAM_NOT_ENABLED | ErrorCode::JETSTREAM_NOT_ENABLED_FOR_ACCOUNT => {
            "enable JetStream for this account, or use another with --nats-user or --nats-creds"
        }
        ErrorCode::STREAM_REPLICAS_NOT_SUPPORTED => "give --nats-replicas 1, or run a cluster",
        // The other servers may be starting.
        ErrorCode::CLUSTER_NO_PEERS if is_late => "start more servers, or lower --nats-replicas",
        ErrorCode::STREAM_SUBJECT_OVERLAP => "delete the other stream, or use another --keyspace",
        ErrorCode::ACCOUNT_RESOURCES_EXCEEDED
        | ErrorCode::STORAGE_RESOURCES_EXCEEDED
        | ErrorCode::MAXIMUM_STREAMS_LIMIT => "raise the JetStream limits of the server or account",
        _ => return None,
    })
}

/// What is wrong with a stream, as the end of a sentence about it.
fn problem_with(found: &Config, wanted: &Config) -> Option<String> {
    let (has, needs) = (found.num_replicas, wanted.num_replicas);
    if has < needs {
        return Some(format!(
            "has {has} of {needs} replicas: add the others with `nats stream edit`, or accept \
             the risk with --nats-replicas {has}"
        ));
    }
    let per_subject = |config: &Config| config.max_messages_per_subject.max(0);
    let is_copy = found.mirror.is_some() || found.sources.iter().flatten().next().is_some();
    let differences = [
        ("subjects", found.subjects != wanted.subjects),
        ("storage", found.storage != wanted.storage),
        ("persist_mode", found.persist_mode == Some(PersistenceMode::Async)),
        ("retention", found.retention != wanted.retention),
        ("max_age", found.max_age != wanted.max_age),
        ("max_msgs", found.max_messages > 0),
        ("max_bytes", found.max_bytes > 0),
        ("max_msgs_per_subject", per_subject(found) != per_subject(wanted)),
        ("max_msg_size", (1..MAX_PAYLOAD as i32).contains(&found.max_message_size)),
        ("no_ack", found.no_ack),
        ("sealed", found.sealed),
        ("deny_purge", found.deny_purge),
        ("mirror or sources", is_copy),
        ("republish", wanted.republish.is_some() && found.republish != wanted.republish),
    ];
    let settings: Vec<_> =
        differences.into_iter().filter_map(|(name, differs)| differs.then_some(name)).collect();
    (!settings.is_empty()).then(|| {
        format!(
            "has settings that could lose messages ({}): put them back with `nats stream edit`, \
             or use another --keyspace",
            settings.join(", ")
        )
    })
}
