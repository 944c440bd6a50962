//! Answers `message.search`: asks the shards for candidates, and keeps those that hold.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use tidings_bus::Bus;
use tidings_delivery::command::target;
use tidings_protocol::{
    Error, ErrorCode, UserId,
    frame::encode,
    limits::SEARCH_BYTES,
    request::MessageSearch,
    search::{SearchHit, SearchOrder, SearchResults},
};
use tidings_queries::{
    budget::{Budget, page_items},
    conversation_access,
    messages::MessageView,
    paging::{parse_token, token},
};
use tidings_schema::Lanes;
use tidings_store::Store;
use tokio::time::timeout;

use crate::{
    document::{Document, first_time_at, sender_key},
    lookup::{Candidates, FindCandidates, Lookup, MOST_CANDIDATES, NODE_TIMEOUT, Rank, ScopeList},
    placement,
    scope::Scope,
    text::{content::Fields, highlights::highlights, query::Query},
};

/// Where candidates turn out not to match, a page asks again this often, each time for more.
const ROUNDS: usize = 6;
/// Dropping a few wrong candidates costs less than a strict lookup.
const QUICK_ROUNDS: usize = 2;

const CANDIDATES_PER_READ: usize = 64;
/// Matching a longer body is followed by a turn for other tasks.
const LONG_BODY_BYTES: usize = 2048;

pub struct Search {
    pub bus: Bus,
    pub store: Store,
    pub lanes: Lanes,
    /// `None` if search is off.
    pub fields: Option<Fields>,
}

impl Search {
    /// A reader of `None` is the system.
    pub async fn answer(
        &self,
        reader: Option<&UserId>,
        request: MessageSearch,
    ) -> Result<SearchResults, Error> {
        let off = || ErrorCode::Forbidden.because("search is off on this server").at("type");
        let fields = self.fields.as_ref().ok_or_else(off)?;
        let order = request.sort.unwrap_or_default();
        let (limit, mut lookup) = (page_items(request.limit)?, lookup(&request)?);
        let scope = match (reader, request.conversation, request.to) {
            (Some(user), None, None) => Scope::everywhere(&self.store, user).await?,
            (None, None, None) => {
                let why = "give an `actor` whose conversations to search, or a `conversation`";
                return Err(Error::bad_field("actor", why));
            }
            (_, conversation, to) => {
                let target = target(reader, conversation, to)?;
                let access = conversation_access::read(&self.store, reader, target).await?;
                Scope::one(&self.store, reader, access)
            }
        };
        let mut page = Page::new(limit, order);
        let Some(lookup) = &mut lookup else { return Ok(page.finish()) };
        let scopes = scope.by_lane(self.lanes);
        // One more tells whether there is a next page.
        lookup.count = limit + 1;
        for round in 0..ROUNDS {
            lookup.is_strict = round >= QUICK_ROUNDS && lookup.query.open_phrase().is_some();
            let found = self.candidates(lookup, &scopes).await?;
            page.is_incomplete |= found.is_incomplete;
            for ranks in found.ranks.chunks(CANDIDATES_PER_READ) {
                for (rank, view) in scope.read(ranks).await? {
                    if view
                        .message
                        .body
                        .as_ref()
                        .is_some_and(|it| it.text().len() > LONG_BODY_BYTES)
                    {
                        tokio::task::yield_now().await;
                    }
                    if hit(lookup, fields, rank, &view).is_some_and(|hit| !page.add(rank, hit)) {
                        return Ok(page.finish());
                    }
                }
            }
            let Some(below) = found.more_below else { return Ok(page.finish()) };
            lookup.below = Some(below);
            lookup.count = (lookup.count * 2).clamp(CANDIDATES_PER_READ, MOST_CANDIDATES);
        }
        (page.is_incomplete, page.has_more) = (true, true);
        Ok(page.finish())
    }

    /// Asks each node once, for all the shards that it answers for.
    async fn candidates(
        &self,
        lookup: &Lookup,
        scopes: &[(u16, ScopeList)],
    ) -> Result<Candidates, Error> {
        let (roster, mut by_node) = (self.bus.roster(), BTreeMap::<_, Vec<_>>::new());
        for (lane, scope) in scopes {
            let node = placement::server(&roster, *lane).map(|node| node.id);
            by_node.entry(node).or_default().push((*lane, scope.clone()));
        }
        let ask = |(node, scopes): (Option<u64>, _)| async move {
            let request = FindCandidates { lookup: lookup.clone(), scopes };
            timeout(NODE_TIMEOUT, self.bus.call_node(node?, request, NODE_TIMEOUT)).await.ok()?.ok()
        };
        let replies = join_all(by_node.into_iter().map(ask)).await;
        if !replies.is_empty() && replies.iter().all(Option::is_none) {
            return Err(ErrorCode::Unavailable.because("the search index does not answer"));
        }
        let lists = replies.into_iter().map(|reply| reply.unwrap_or_else(Candidates::missing));
        Ok(Candidates::merge(lists, lookup.count))
    }
}

/// `None` if the request asks for nothing in particular.
fn lookup(request: &MessageSearch) -> Result<Option<Lookup>, Error> {
    let MessageSearch { query: text, from, before, after, has, sort, page_token, .. } = request;
    if text.len() > SEARCH_BYTES {
        let why = format!("`query` is {} bytes; the limit is {SEARCH_BYTES}", text.len());
        return Err(ErrorCode::TooLarge.because(why).at("query"));
    }
    let (query, order) = (Query::parse(text), sort.unwrap_or_default());
    let (token_order, below) = parse_token::<(SearchOrder, Rank)>(page_token.as_deref())?.unzip();
    if token_order.is_some_and(|it| it != order) {
        return Err(Error::bad_field("page_token", "this is the token of another `sort`"));
    }
    let has_filter = from.is_some() || has.is_some() || before.is_some() || after.is_some();
    let only_filters = has_filter && (text.trim().is_empty() || !query.excluded.is_empty());
    let first = after.map_or(0, |after| first_time_at(after.saturating_add(1)));
    Ok((only_filters || !query.required.is_empty()).then(|| Lookup {
        query,
        sender: from.as_ref().map(sender_key),
        has: *has,
        times: first..before.map_or(u64::MAX, first_time_at),
        order,
        below,
        count: 0,
        is_strict: false,
    }))
}

/// `None` unless the message matches as it is now, since the index may be behind.
fn hit(lookup: &Lookup, fields: &Fields, rank: Rank, view: &MessageView) -> Option<SearchHit> {
    let texts = fields.texts(&view.message);
    let document = Document::new((rank.conversation, rank.seq), &view.message, &texts)?;
    // The index may still rank it by its words before an edit, and another page by the new ones.
    let is_outdated = view.message.edited_at.is_some() && Rank::of(&document, lookup) != rank;
    let hit =
        || SearchHit { message: view.to_wire(), highlights: highlights(&lookup.query, texts) };
    (!is_outdated && lookup.matches(&document)).then(hit)
}

struct Page {
    hits: Vec<SearchHit>,
    /// A message that is being edited can have two ranks.
    shown: BTreeSet<(u64, u64)>,
    budget: Budget,
    order: SearchOrder,
    /// The token names only a message that was shown, so it reveals nothing else.
    last: Option<Rank>,
    has_more: bool,
    is_incomplete: bool,
}

impl Page {
    fn new(limit: usize, order: SearchOrder) -> Self {
        let (hits, shown, last, has_more, is_incomplete) = Default::default();
        Self { hits, shown, budget: Budget::new(limit), order, last, has_more, is_incomplete }
    }

    /// Returns false once the page is full.
    fn add(&mut self, rank: Rank, hit: SearchHit) -> bool {
        if self.shown.insert((rank.conversation, rank.seq)) {
            self.has_more = !self.budget.admits(encode(&hit).len());
            if !self.has_more {
                self.hits.push(hit);
                self.last = Some(rank);
            }
        }
        !self.has_more
    }

    fn finish(self) -> SearchResults {
        SearchResults {
            messages: self.hits,
            next_page_token: self
                .last
                .filter(|_| self.has_more)
                .map(|last| token(&(self.order, last))),
            incomplete: self.is_incomplete,
        }
    }
}
