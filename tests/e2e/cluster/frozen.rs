//! A released cluster's rows, and journals whose last commits are not in those rows yet.

use std::{fs, path::Path};

use async_nats::jetstream::{self, stream::Config};
use base64::{Engine, engine::general_purpose::STANDARD};
use futures_util::TryStreamExt;
use scylla::client::{session::Session, session_builder::SessionBuilder};
use tidings_schema::tables::Table;

use super::harness::with_others;
use crate::{
    frozen::{check, failing, freezing, record, releases, setup},
    support::{Keyspace, LANES, Receiver, app::finish},
};

const BLANK: &str = "{keyspace}";

async fn database(keyspace: &Keyspace) -> Session {
    SessionBuilder::new().known_nodes(keyspace.scylla()).build().await.unwrap()
}

async fn nats(keyspace: &Keyspace) -> jetstream::Context {
    jetstream::new(async_nats::connect(keyspace.nats.split(',').collect::<Vec<_>>()).await.unwrap())
}

async fn save_rows(keyspace: &Keyspace, file: &Path) {
    let (session, mut cql) = (database(keyspace).await, format!("TRUNCATE {BLANK}.migrations;\n"));
    for table in Table::ALL.iter().map(|table| table.shape().name).chain(["migrations"]) {
        let all =
            session.query_unpaged(format!("SELECT JSON * FROM {}.{table}", keyspace.name), ());
        for row in all.await.unwrap().into_rows_result().unwrap().rows::<(String,)>().unwrap() {
            // Older than the journals' writes, as they were.
            cql += &format!(
                "INSERT INTO {BLANK}.{table} JSON '{}' USING TIMESTAMP 1;\n",
                row.unwrap().0
            );
        }
    }
    fs::write(file, cql).unwrap();
}

/// A line for each stream, and after it one for each of its entries.
async fn save_journals(keyspace: &Keyspace, file: &Path) {
    let (nats, mut lines) = (nats(keyspace).await, String::new());
    let mut streams: Vec<_> = nats.streams().try_collect().await.unwrap();
    streams.retain(|info| {
        info.config.name.contains(&keyspace.name) && !info.config.name.starts_with("KV_")
    });
    assert_eq!(streams.len(), LANES);
    for info in streams {
        lines += &serde_json::to_string(&info.config).unwrap().replace(&keyspace.name, BLANK);
        let stream = nats.get_stream(&info.config.name).await.unwrap();
        for sequence in 1..=info.state.last_sequence {
            lines += "\n";
            lines += &STANDARD.encode(stream.get_raw_message(sequence).await.unwrap().payload);
        }
        lines += "\n";
    }
    fs::write(file, lines).unwrap();
}

async fn put_back(keyspace: &Keyspace, release: &Path) {
    let read =
        |name| fs::read_to_string(release.join(name)).unwrap().replace(BLANK, &keyspace.name);
    let (session, nats, mut subject) =
        (database(keyspace).await, nats(keyspace).await, String::new());
    keyspace.truncate(&session).await.unwrap();
    keyspace.delete_streams().await.unwrap();
    for statement in read("rows.cql").lines() {
        session.query_unpaged(statement, ()).await.unwrap();
    }
    for line in read("journals.txt").lines() {
        if let Ok(entry) = STANDARD.decode(line) {
            nats.publish(subject.clone(), entry.into()).await.unwrap().await.unwrap();
        } else {
            let config: Config = serde_json::from_str(line).unwrap();
            subject = config.subjects.concat();
            nats.create_stream(config).await.unwrap();
        }
    }
}

#[test]
#[ignore = "needs NATS and a database"]
fn recorded_rows_and_journals_open_whole_and_honour_their_cursors() {
    let _machine = with_others();
    if let Some(folder) = freezing() {
        let receiver = failing();
        assert!(!folder.join("rows.cql").exists(), "it is frozen already");
        let mut server = setup(&receiver).start_cluster();
        record(&mut server, &folder.join("cluster.reads.jsonl"), |server| {
            finish(save_rows(server.keyspace(), &folder.join("rows.cql")));
        });
        server.kill();
        finish(save_journals(server.keyspace(), &folder.join("journals.txt")));
    }
    for release in releases() {
        let receiver = Receiver::start();
        let mut server = setup(&receiver).start_cluster();
        server.stop();
        // The nodes of that cluster had no index of what this one began with.
        fs::remove_dir_all(server.search_cache()).unwrap();
        finish(put_back(server.keyspace(), &release));
        assert_eq!(server.on_data("migrate").code, Some(0));
        server.start_again();
        check(&server, &receiver, &release.join("cluster.reads.jsonl"), true);
    }
}
