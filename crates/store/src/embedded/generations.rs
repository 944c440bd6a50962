//! A table as a stack of LSM trees. It has only one until a file is damaged.
//!
//! Compaction cannot get past a damaged block, and dropping the block would turn an error into a
//! wrong answer. So that tree is sealed, which makes it read-only, and new rows go to a tree above
//! it.

use std::{io, sync::Arc};

use bytes::Bytes;
use parking_lot::RwLock;
use tidings_schema::tables::Table;

use super::{
    damage::to_io_error,
    merge::{KeyValue, in_order, merge},
    tree::Tree,
};
use crate::raw_key::{RawKey, Span};

/// Returns the name of the fjall keyspace.
pub fn name(table: Table, generation: usize) -> String {
    match (table.shape().name, generation) {
        (name, 0) => name.into(),
        (name, _) => format!("{name}.{generation}"),
    }
}

pub fn parse_name(name: &str) -> Option<(Table, usize)> {
    let (name, generation) = name.split_once('.').unwrap_or((name, "0"));
    Some((*Table::ALL.iter().find(|table| table.shape().name == name)?, generation.parse().ok()?))
}

pub struct Generations(RwLock<Arc<Stack>>);

struct Stack {
    newest: Arc<Tree>,
    /// Newest first.
    sealed: Vec<Arc<Tree>>,
}

impl Generations {
    pub fn new(first: Tree) -> Self {
        Self(RwLock::new(Arc::new(Stack { newest: Arc::new(first), sealed: Vec::new() })))
    }

    /// Seals the newest tree under this one. A flush in progress may still finish in the sealed
    /// tree, which is safe because the next flush begins only after it.
    pub fn push(&self, tree: Tree) {
        let mut stack = self.0.write();
        let sealed = [std::slice::from_ref(&stack.newest), &stack.sealed].concat();
        *stack = Arc::new(Stack { newest: Arc::new(tree), sealed });
    }

    /// The only tree that is written and compacted.
    pub fn newest(&self) -> Arc<Tree> {
        self.0.read().newest.clone()
    }

    pub fn sealed(&self) -> Vec<Arc<Tree>> {
        self.0.read().sealed.clone()
    }

    pub fn get(&self, key: &[u8]) -> io::Result<Option<Bytes>> {
        let stack = self.0.read().clone();
        let mut trees = [&stack.newest].into_iter().chain(&stack.sealed);
        let found = trees.find_map(|tree| tree.keyspace.get(key).transpose()).transpose();
        Ok(found.map_err(to_io_error)?.map(|value| Bytes::copy_from_slice(&value)))
    }

    /// If a read fails, the rows end early and the error is put in `error`.
    pub fn scan<'a>(
        &self,
        span: &Span,
        descending: bool,
        error: &'a ScanError,
    ) -> impl Iterator<Item = KeyValue> + use<'a> {
        let rows = |tree: &Tree| {
            let rows = in_order(tree.keyspace.range::<&[u8], _>(span.bounds()), descending);
            rows.map_while(move |row| {
                let (key, value) =
                    row.into_inner().map_err(|cause| error.set(Some(to_io_error(cause)))).ok()?;
                Some((RawKey::from_slice(&key), Some(Bytes::copy_from_slice(&value))))
            })
        };
        let stack = self.0.read().clone();
        let none: Box<dyn Iterator<Item = KeyValue>> = Box::new(std::iter::empty());
        let sealed = (stack.sealed.iter().rev())
            .fold(none, |older, tree| Box::new(merge(rows(tree), older, descending)));
        merge(rows(&stack.newest), sealed, descending)
    }
}

pub type ScanError = std::cell::Cell<Option<io::Error>>;
