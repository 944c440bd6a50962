//! Reads whole tables of data that a restore replaces, and that may be damaged.

use tidings_schema::{format::Unreadable, row::Row, tables::Table};

use crate::{Error, Result, Store};

const PAGE_ROWS: usize = 500;

impl Store {
    /// Calls `each` with every readable row of these tables, and describes each table that is
    /// damaged. An outage is an error instead, since a later attempt can succeed.
    pub async fn read_whole(
        &self,
        tables: &[Table],
        mut each: impl FnMut(Row),
    ) -> Result<Vec<String>> {
        let mut unreadable = Vec::new();
        for &table in tables {
            match self.read_table(table, &mut each).await {
                Err(Error::Unreadable(cause)) => {
                    unreadable.push(format!("in the table {}, {cause}", table.shape().name));
                }
                outcome => outcome?,
            }
        }
        Ok(unreadable)
    }

    async fn read_table(&self, table: Table, each: &mut impl FnMut(Row)) -> Result<()> {
        let (mut position, mut damaged) = (None, 0);
        loop {
            let page = self.backend.scan_table(table, position, PAGE_ROWS).await?;
            page.rows.into_iter().for_each(&mut *each);
            (position, damaged) = (page.next, damaged + page.damaged);
            if position.is_none() {
                return if damaged == 0 { Ok(()) } else { Err(Unreadable::Damaged.into()) };
            }
        }
    }
}
