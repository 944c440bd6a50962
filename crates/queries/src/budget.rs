//! Fills a page up to its limits of items and bytes, without reading much more than fits.

use serde::Serialize;
use tidings_protocol::limits::{BODY_BYTES, DEFAULT_PAGE_ITEMS, PAGE_BYTES, PAGE_ITEMS};
use tidings_protocol::{Error, frame::encode};

/// The bytes reserved for the frame around the items.
const ENVELOPE_BYTES: usize = 8192;

pub struct Budget {
    items: usize,
    bytes: usize,
    largest: Option<usize>,
    /// The assumed size of an item, until a real one has been measured.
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

    /// Counts an item of this size, and returns whether it fits. The first item always fits. Once
    /// one is refused, all later ones are too, so that the page has no gap.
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

/// Validates a request's `limit`, and caps it at the largest page.
pub fn page_items(limit: Option<usize>) -> Result<usize, Error> {
    match limit {
        Some(0) => Err(Error::bad_field("limit", "`limit` must be at least 1")),
        limit => Ok(limit.unwrap_or(DEFAULT_PAGE_ITEMS).min(PAGE_ITEMS)),
    }
}

/// Builds a page of at most `limit` from the start of `items`, one chunk at a time.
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

/// Like [`fill`], with a given budget and a given way to measure an item.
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
