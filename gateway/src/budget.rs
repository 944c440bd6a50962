//! Filling a page without reading much more than fits.

use serde::Serialize;
use tidings_protocol::limits::{BODY_BYTES, DEFAULT_PAGE_ITEMS, PAGE_BYTES, PAGE_ITEMS};
use tidings_protocol::{Error, frame::encode};

/// Left for the frame around the items.
const ENVELOPE_BYTES: usize = 8192;

pub struct Budget {
    items: usize,
    bytes: usize,
    largest: Option<usize>,
    /// An item's size, until one has been seen.
    expected: usize,
}

impl Budget {
    pub fn new(items: usize) -> Self {
        Self { items, bytes: PAGE_BYTES - ENVELOPE_BYTES, largest: None, expected: BODY_BYTES / 2 }
    }

    pub fn expecting(self, item_bytes: usize) -> Self {
        Self { expected: item_bytes.max(1), ..self }
    }

    /// How many items to read next, going by the sizes so far. Zero once the page is full.
    pub fn next_read(&self) -> usize {
        (self.bytes / self.largest.unwrap_or(self.expected) + 1).min(self.items)
    }

    /// Whether an item of this size goes on the page. The first always does; none does after one has not.
    pub fn admits(&mut self, bytes: usize) -> bool {
        let bytes = bytes + 1;
        if self.items == 0 || (self.largest.is_some() && bytes > self.bytes) {
            self.items = 0;
            return false;
        }
        (self.items, self.bytes) = (self.items - 1, self.bytes.saturating_sub(bytes));
        self.largest = self.largest.max(Some(bytes));
        true
    }
}

/// A request's `limit`. One above the largest page gets the largest page.
pub fn page_items(limit: Option<usize>) -> Result<usize, Error> {
    match limit {
        Some(0) => Err(Error::bad_field("limit", "`limit` must be at least 1")),
        limit => Ok(limit.unwrap_or(DEFAULT_PAGE_ITEMS).min(PAGE_ITEMS)),
    }
}

/// The first of `items` that fit a page of at most `limit`, built a chunk at a time.
pub async fn fill<'a, I, T: Serialize, E, F>(
    items: &'a [I],
    limit: usize,
    build: impl Fn(&'a [I]) -> F,
) -> Result<Vec<T>, E>
where
    F: Future<Output = Result<Vec<T>, E>>,
{
    fill_by(items, Budget::new(limit), build, |item| encode(item).len()).await
}

pub async fn fill_by<'a, I, T, E, F>(
    items: &'a [I],
    mut budget: Budget,
    build: impl Fn(&'a [I]) -> F,
    bytes: fn(&T) -> usize,
) -> Result<Vec<T>, E>
where
    F: Future<Output = Result<Vec<T>, E>>,
{
    budget.items = budget.items.min(items.len());
    let (mut page, mut rest) = (Vec::new(), items);
    while let Some(chunk) = rest.split_off(..budget.next_read()).filter(|chunk| !chunk.is_empty()) {
        page.extend(build(chunk).await?.into_iter().filter(|item| budget.admits(bytes(item))));
    }
    Ok(page)
}
