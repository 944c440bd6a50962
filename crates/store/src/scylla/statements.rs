//! The prepared statements, made from the shape of each table.

use std::time::Duration;

use futures_util::{future::try_join_all, try_join};
use scylla::{
    client::session::Session,
    errors::PrepareError,
    statement::{Statement, prepared::PreparedStatement},
};
use tidings_schema::{
    row::PartType,
    tables::{Buckets, Shape, Table},
};

const PAGE_ROWS: i32 = 1000;
const SCHEMA_CHANGE_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Statements {
    tables: Vec<TableStatements>,
    pub probe: PreparedStatement,
}

/// A partition is bound as its owner and any bucket. Reads give the stamp, the record and then any item.
pub struct TableStatements {
    /// Binds the stamp, TTL, record, partition and any item.
    pub put: PreparedStatement,
    /// Binds the stamp, partition and any item.
    pub delete: PreparedStatement,
    /// Binds the partition and, in a table with items, a list of them.
    pub get: PreparedStatement,
    /// Absent in a table without items.
    pub scans: Option<Scans>,
}

/// Each binds the partition, the lowest and highest item, and the limit.
pub struct Scans {
    pub ascending: PreparedStatement,
    pub descending: PreparedStatement,
}

impl Statements {
    pub async fn prepare(session: &Session, keyspace: &str) -> Result<Self, PrepareError> {
        let tables = Table::ALL.iter().map(|table| for_table(session, keyspace, table.shape()));
        let probe = format!("SELECT version FROM {keyspace}.migrations WHERE id = 0 LIMIT 1");
        let (tables, probe) = try_join!(try_join_all(tables), prepare(session, probe))?;
        Ok(Self { tables, probe })
    }

    pub fn of(&self, table: Table) -> &TableStatements {
        &self.tables[table as usize]
    }
}

async fn for_table(
    session: &Session,
    keyspace: &str,
    shape: &Shape,
) -> Result<TableStatements, PrepareError> {
    let (table, item) = (format!("{keyspace}.{}", shape.name), shape.item.name);
    let bucket = if shape.buckets == Buckets::None { "" } else { " AND bucket = ?" };
    let partition = format!("WHERE {} = ?{bucket}", shape.owner.name);
    let (row, get, scans) = if shape.item.r#type == PartType::None {
        (
            partition.clone(),
            format!("SELECT WRITETIME(record), record FROM {table} {partition}"),
            None,
        )
    } else {
        let select = format!("SELECT WRITETIME(record), record, {item} FROM {table} {partition}");
        let scan = |order| {
            let span = format!("{item} >= ? AND {item} <= ?");
            prepare(session, format!("{select} AND {span} ORDER BY {item} {order} LIMIT ?"))
        };
        let (ascending, descending) = try_join!(scan("ASC"), scan("DESC"))?;
        (
            format!("{partition} AND {item} = ?"),
            format!("{select} AND {item} IN ?"),
            Some(Scans { ascending, descending }),
        )
    };
    // Unlike an INSERT, an UPDATE leaves no row marker that could outlive the record.
    let put = format!("UPDATE {table} USING TIMESTAMP ? AND TTL ? SET record = ? {row}");
    let delete = format!("DELETE FROM {table} USING TIMESTAMP ? {row}");
    let (put, delete, get) =
        try_join!(prepare(session, put), prepare(session, delete), prepare(session, get))?;
    Ok(TableStatements { put, delete, get, scans })
}

async fn prepare(session: &Session, cql: String) -> Result<PreparedStatement, PrepareError> {
    let mut prepared = session.prepare(idempotent(&cql).with_page_size(PAGE_ROWS)).await?;
    prepared.set_use_cached_result_metadata(true);
    Ok(prepared)
}

/// Marks a statement as idempotent. The driver retries only such statements on another node.
pub fn idempotent(cql: &str) -> Statement {
    let mut statement = Statement::new(cql);
    statement.set_is_idempotent(true);
    statement
}

/// For a statement that the driver must not repeat. Two copies of a `CREATE TABLE` may give the
/// table two ids, and a second `TRUNCATE` may be refused, or remove rows written after the first.
pub fn once(cql: &str) -> Statement {
    let mut statement = Statement::new(cql);
    statement.set_is_idempotent(false);
    statement.set_request_timeout(Some(SCHEMA_CHANGE_TIMEOUT));
    statement
}
