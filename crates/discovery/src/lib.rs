//! Finding people and places: `user.suggest`, `directory.list` and `suggestion.list`.
//!
//! Each node keeps the names of all profiles and the directory in memory, and follows the commits.
//! Those copies only find candidates. What a user is shown is read from the store and checked there.

mod autocomplete;
mod directory;
mod listings;
mod names;
mod replica;
mod similarity;
mod sketch;
mod suggestions;
mod words;

use std::sync::Arc;

use futures_util::try_join;
use tidings_bus::CommitNotification;
use tidings_protocol::{
    Error, ErrorCode, UserId,
    limits::{DEFAULT_SUGGESTIONS, QUERY_BYTES, SUGGESTIONS},
};
use tidings_queries::{NodePosition, Queries, budget::page_items};
use tidings_schema::tables;

use crate::{listings::Listings, names::Names, replica::Replica, words::Query};

pub struct Discovery {
    queries: Arc<Queries>,
    names: Arc<Replica<Names>>,
    listings: Arc<Replica<Listings>>,
}

impl Discovery {
    /// The caller must pass each commit to [`Self::on_commit`] before `position` moves past it.
    pub fn new(queries: Arc<Queries>, position: &Arc<NodePosition>) -> Self {
        Self {
            names: Replica::new(&queries, position),
            listings: Replica::new(&queries, position),
            queries,
        }
    }

    /// Begins to load the copies. Otherwise the first request that needs one does.
    pub fn warm_up(&self) {
        self.names.load_if_needed();
        self.listings.load_if_needed();
    }

    pub fn on_commit(&self, commit: &CommitNotification) {
        self.names.on_commit(commit);
        self.listings.on_commit(commit);
    }

    /// For each user, false if they have blocked the viewer, are banned or are being erased.
    async fn may_be_suggested(
        &self,
        viewer: &UserId,
        users: &[UserId],
    ) -> tidings_store::Result<Vec<bool>> {
        let (store, now_ms) = (&self.queries.store, self.queries.clock.now_ms());
        let blocks: Vec<_> =
            users.iter().map(|user| tables::blocks(user).at(viewer.clone())).collect();
        let access: Vec<_> = users.iter().map(tables::access).collect();
        let (blocks, access) = try_join!(store.get_many(blocks), store.get_many(access))?;
        let both = blocks.into_iter().zip(access);
        Ok(both
            .map(|(block, access)| block.is_none() && !access.unwrap_or_default().shuts_out(now_ms))
            .collect())
    }
}

fn parse_query(field: &str, text: &str) -> Result<Query, Error> {
    if text.len() > QUERY_BYTES {
        let why = format!("`{field}` is {} bytes; the limit is {QUERY_BYTES}", text.len());
        return Err(ErrorCode::TooLarge.because(why).at(field));
    }
    Ok(Query::new(text))
}

fn suggestion_count(limit: Option<usize>) -> Result<usize, Error> {
    Ok(page_items(limit.or(Some(DEFAULT_SUGGESTIONS)))?.min(SUGGESTIONS))
}
