//! The `driver` workload: a cluster's sends, against the bare driver writing the rows that they left.

use std::time::Instant;

use anyhow::{Context, Result, bail};
use futures_util::{StreamExt, TryStreamExt, stream};
use scylla::{
    client::{session::Session, session_builder::SessionBuilder},
    cluster::metadata::{ColumnType, NativeType},
    statement::{
        Consistency,
        batch::{Batch, BatchType},
        prepared::PreparedStatement,
    },
    value::CqlValue,
};
use tidings_protocol::ConversationId;
use tidings_schema::{
    row::{Item, Part, PartType, Row},
    tables::{Buckets, Shape, Table},
};
use tokio::sync::mpsc;

use crate::{
    load,
    peers::{Bench, Kind, Peer},
    report::Report,
    storage::{Address, Storage},
};

const REQUESTS_AT_ONCE: usize = 256;
const TTL_SECONDS: i32 = 3600;

pub async fn run(options: &load::Options, bench: &Bench<'_>) -> Result<Report> {
    let peer = Peer::start(Kind::Tidings, bench, &[]).await?;
    let outcome = load::run(options, &peer, bench.time_limit).await;
    let Peer::Tidings(mut server) = peer else { bail!("it is Tidings") };
    let sent = outcome?;
    server.shut_down().await?;
    let Storage::Cluster { database: Address::Scylla(scylla), keyspace, .. } = &server.storage
    else {
        bail!("this needs --nats and --scylla")
    };

    let (store, (pages, mut exported), mut rows) =
        (server.storage.open().await?, mpsc::channel(1), Vec::<Row>::new());
    let gather = async {
        while let Some(page) = exported.recv().await {
            rows.extend(page);
        }
    };
    tokio::join!(store.backend().export(pages), gather).0?;
    // A sender's messages in flight go in one batch, as they do from a lane. All else goes row by row.
    let requests = rows.chunk_by(|a, b| a.key.partition == b.key.partition).flat_map(|rows| {
        rows.chunks(if rows[0].key.partition.table == Table::Messages {
            options.in_flight as usize
        } else {
            1
        })
    });
    let session =
        SessionBuilder::new().known_nodes(scylla.split(',').map(str::trim)).build().await?;
    let statements =
        stream::iter(Table::ALL).then(|table| prepare(&session, keyspace, table.shape()));
    let (statements, began) = (statements.try_collect::<Vec<_>>().await?, Instant::now());
    let writes = stream::iter(requests)
        .map(|rows| write(&session, &statements[rows[0].key.partition.table as usize], rows));
    writes.buffer_unordered(REQUESTS_AT_ONCE).try_collect::<()>().await?;

    let figure = |name| sent.number(name).context("the run lacks a figure");
    let (through_tidings, bare) = (
        figure("delivered_per_second")?,
        figure("messages_checked")? / began.elapsed().as_secs_f64(),
    );
    let mut report = server.report("driver");
    report.add("rows", rows.len());
    report.add_rounded("delivered_per_second", through_tidings);
    report.add_rounded("driver_messages_per_second", bare);
    report.add_rounded("ratio", through_tidings / bare);
    Ok(report)
}

async fn prepare(session: &Session, keyspace: &str, shape: &Shape) -> Result<PreparedStatement> {
    let bucket = if shape.buckets == Buckets::None { "" } else { " AND bucket = ?" };
    let item = if shape.item.r#type == PartType::None {
        String::new()
    } else {
        format!(" AND {} = ?", shape.item.name)
    };
    let (table, owner) = (shape.name, shape.owner.name);
    let cql = format!(
        "UPDATE {keyspace}.{table} USING TTL ? SET record = ? WHERE {owner} = ?{bucket}{item}"
    );
    let mut statement = session.prepare(cql).await?;
    statement.set_consistency(Consistency::LocalQuorum);
    Ok(statement)
}

async fn write(session: &Session, statement: &PreparedStatement, rows: &[Row]) -> Result<()> {
    if let [row] = rows {
        return Ok(session.execute_unpaged(statement, values(statement, row)).await.map(drop)?);
    }
    let mut batch =
        Batch::new_with_statements(BatchType::Unlogged, vec![statement.clone().into(); rows.len()]);
    batch.set_consistency(Consistency::LocalQuorum);
    Ok(session
        .batch(&batch, rows.iter().map(|row| values(statement, row)).collect::<Vec<_>>())
        .await
        .map(drop)?)
}

fn values(statement: &PreparedStatement, Row { key, value, expires_at }: &Row) -> Vec<CqlValue> {
    let cell = |part: &Part| match part {
        Part::None => None,
        Part::Number(number) => Some(CqlValue::BigInt(number.cast_signed())),
        Part::Text(text) => Some(CqlValue::Text(text.to_string())),
        Part::Id(_) => ConversationId::from_part(part.clone()).map(|id| CqlValue::Uuid(id.0)),
    };
    let bucket = (key.partition.table.shape().buckets != Buckets::None)
        .then(|| CqlValue::Int(key.partition.bucket.cast_signed()));
    let content = [
        CqlValue::Int(expires_at.map_or(0, |_| TTL_SECONDS)),
        CqlValue::Blob(value.as_deref().unwrap_or_default().into()),
    ];
    let cells =
        content.into_iter().chain(cell(&key.partition.owner)).chain(bucket).chain(cell(&key.item));
    let columns = statement.get_variable_col_specs();
    let typed = cells.zip(columns.iter()).map(|(cell, column)| match (cell, column.typ()) {
        (CqlValue::Uuid(id), ColumnType::Native(NativeType::Blob)) => {
            CqlValue::Blob(id.as_bytes().into())
        }
        (cell, _) => cell,
    });
    typed.collect()
}
