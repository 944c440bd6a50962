//! A table as a stack of trees. It has one, until a file of it is damaged.
//!
//! Compaction cannot get past a damaged block, and dropping the block would turn an error into a
//! wrong answer. So that tree is left as it is and only read, and new rows go to a tree above it.

use std::{io, sync::Arc};

use bytes::Bytes;
use parking_lot::RwLock;
use tidings_schema::tables::Table;

use super::{
    codec::{RawKey, Span},
    damage::plain,
    recent::{Written, in_order, merge},
    tree::Tree,
};

/// Of the fjall keyspace.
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

    /// A run that is being written may still end in the old tree, since the next begins only after it.
    pub fn push(&self, tree: Tree) {
        let mut stack = self.0.write();
        let sealed = [std::slice::from_ref(&stack.newest), &stack.sealed].concat();
        *stack = Arc::new(Stack { newest: Arc::new(tree), sealed });
    }

    /// The only one that is written and compacted.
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
        Ok(found.map_err(plain)?.map(|value| Bytes::copy_from_slice(&value)))
    }

    /// The rows end early where a read fails, which `fault` is then told of.
    pub fn scan<'a>(
        &self,
        span: &Span,
        descending: bool,
        fault: &'a Fault,
    ) -> impl Iterator<Item = Written> + use<'a> {
        let rows = |tree: &Tree| {
            let rows = in_order(tree.keyspace.range::<&[u8], _>(span.bounds()), descending);
            rows.map_while(move |row| {
                let (key, value) =
                    row.into_inner().map_err(|cause| fault.set(Some(plain(cause)))).ok()?;
                Some((RawKey::from_slice(&key), Some(Bytes::copy_from_slice(&value))))
            })
        };
        let stack = self.0.read().clone();
        let none: Box<dyn Iterator<Item = Written>> = Box::new(std::iter::empty());
        let sealed = (stack.sealed.iter().rev())
            .fold(none, |older, tree| Box::new(merge(rows(tree), older, descending)));
        merge(rows(&stack.newest), sealed, descending)
    }
}

pub type Fault = std::cell::Cell<Option<io::Error>>;
