//! Records `--tenant-claim` with the data. A server that ran without it, or with another claim,
//! would take users for somebody else.

use tidings_schema::{
    Dataset,
    tables::{self, Table},
};
use tidings_store::Store;

use crate::exit::Exit;

/// If none of these has a row, no user has left anything that a tenant could take for its own.
const USED_TABLES: [Table; 7] = [
    Table::Conversations,
    Table::ChannelHeads,
    Table::Memberships,
    Table::Blocks,
    Table::Settings,
    Table::Profiles,
    Table::Access,
];

/// Returns the data set with the claim recorded. In a cluster, that stops the nodes that lack it.
pub async fn record(
    store: &Store,
    mut dataset: Dataset,
    claim: Option<&str>,
    now_ms: u64,
) -> anyhow::Result<Dataset> {
    match (dataset.tenant_claim.as_deref(), claim) {
        (recorded, given) if recorded == given => return Ok(dataset),
        _ if dataset.has_lost_tenant_claim() => {}
        (Some(recorded), _) => {
            return Err(Exit::Usage.because(format!(
                "this data has tenants, so it needs --tenant-claim {recorded:?}"
            )));
        }
        (None, _) if is_in_use(store).await? => {
            return Err(Exit::Usage.because(
                "--tenant-claim needs new data, because the users of this data have no tenant; \
                 give another --data or --keyspace",
            ));
        }
        (None, _) => {}
    }
    dataset.tenant_claim = claim.map(str::to_owned);
    store.write(&[tables::dataset().put(&dataset)], now_ms).await?;
    Ok(dataset)
}

async fn is_in_use(store: &Store) -> tidings_store::Result<bool> {
    for table in USED_TABLES {
        let mut position = None;
        loop {
            let page = store.backend().scan_table(table, position, 1).await?;
            if !page.rows.is_empty() || page.damaged > 0 {
                return Ok(true);
            }
            position = page.next;
            if position.is_none() {
                break;
            }
        }
    }
    Ok(false)
}
