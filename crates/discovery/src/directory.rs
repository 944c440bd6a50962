//! `directory.list`.

use futures_util::try_join;
use tidings_protocol::{
    DirectoryOrder, Error, EventId, JoinRule, Kind, Listed, Tenant, UserId, answer::Directory,
    request::DirectoryList,
};
use tidings_queries::{
    budget::{self, page_items},
    paging::{next_token, parse_token},
    unavailable,
};
use tidings_schema::{ids::kind_of, listing::hour_at, room::request_expiry, tables};
use tidings_store::Result;

use crate::{
    Discovery,
    listings::{Entry, Summary, category_key},
    parse_query,
};

impl Discovery {
    /// A reader of `None` is the system. The request's `tenant` has been checked.
    pub async fn directory(
        &self,
        reader: Option<&UserId>,
        request: DirectoryList,
    ) -> std::result::Result<Directory, Error> {
        let DirectoryList { query, category, sort, limit, page_token, tenant } = request;
        let (query, limit) =
            (parse_query("query", &query.unwrap_or_default())?, page_items(limit)?);
        let category =
            category.as_deref().map(category_key).filter(|category| !category.is_empty());
        let after = parse_token(page_token.as_deref())?.unwrap_or((u64::MAX, EventId(u64::MAX)));
        let sort = sort.unwrap_or_default();
        let score = |one: &Summary| if sort == DirectoryOrder::Trending { one.active } else { 0 };
        let sort_key = |one: &Summary| (score(one), one.since);
        let admits = |entry: &Entry| {
            sort_key(&entry.summary) < after
                && (category.is_none() || entry.category == category)
                && query.matches(&entry.title)
        };
        self.catch_up_listings().await?;
        let found: Vec<_> = {
            let listings = self.listings.view.read();
            match sort {
                DirectoryOrder::New => {
                    let newest =
                        listings.newest(tenant.clone(), after.1).filter(|entry| admits(entry));
                    newest.map(|entry| entry.summary).take(limit + 1).collect()
                }
                DirectoryOrder::Trending => {
                    listings.highest(tenant.clone(), limit + 1, score, admits)
                }
            }
        };
        let page = budget::fill(&found, limit, |some| self.describe(reader, tenant.as_ref(), some));
        let page = page.await.map_err(unavailable)?;
        Ok(Directory {
            next_page_token: next_token(&found, page.len(), sort_key),
            conversations: page.into_iter().flatten().collect(),
        })
    }

    pub(crate) async fn catch_up_listings(&self) -> std::result::Result<(), Error> {
        self.listings.catch_up().await?;
        let hour = hour_at(self.queries.clock.now_ms());
        if self.listings.view.read().hour() != hour {
            self.listings.view.write().advance_to(hour);
        }
        Ok(())
    }

    /// One for each summary. It is `None` if the store no longer lists it for this tenant.
    pub(crate) async fn describe(
        &self,
        reader: Option<&UserId>,
        tenant: Option<&Tenant>,
        summaries: &[Summary],
    ) -> Result<Vec<Option<Listed>>> {
        let store = &self.queries.store;
        let infos: Vec<_> = summaries.iter().map(|one| tables::info(one.conversation)).collect();
        let own: Vec<_> = summaries
            .iter()
            .filter_map(|one| Some(tables::membership(reader?, one.conversation)))
            .collect();
        let asked: Vec<_> = summaries
            .iter()
            .filter_map(|one| Some(tables::own_join_requests(reader?).at(one.conversation)))
            .collect();
        let (infos, own, asked) =
            try_join!(store.get_each(infos), store.get_many(own), store.get_many(asked))?;
        let (mut asked, now_ms) = (asked.into_iter(), self.queries.clock.now_ms());
        let own = own.into_iter().chain(std::iter::repeat(None));
        let listed = summaries.iter().zip(infos).zip(own).map(|((summary, info), own)| {
            let (Summary { conversation, members, active, .. }, kind) =
                (*summary, kind_of(summary.conversation));
            let requested = asked.next().flatten().is_some_and(|id| now_ms < request_expiry(id));
            let info =
                info.ok()?.filter(|info| info.is_listed(kind) && info.tenant.as_ref() == tenant)?;
            Some(Listed {
                conversation,
                kind,
                title: info.title.unwrap_or_default(),
                data: info.data,
                category: info.room.category,
                join: (kind == Kind::Group).then_some(info.room.join),
                members,
                active,
                joined: own.is_some(),
                requested: requested && info.room.join != JoinRule::Open,
            })
        });
        Ok(listed.collect())
    }
}
