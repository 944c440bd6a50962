//! What the workload needs to know of a list.

use anyhow::Result;
use tidings_protocol::request::Call;

use crate::wire::User;

/// A list whose whole content is known, so that its pages can be checked.
pub trait List {
    type Call: Call;
    const NAME: &str;
    const READER: User;

    fn len(&self) -> usize;

    fn request(page_token: Option<String>) -> Self::Call;

    /// Checks a page that follows the items `seen`, adds its own, and gives the next page's token.
    fn check(
        &self,
        page: <Self::Call as Call>::Answer,
        seen: &mut Vec<usize>,
    ) -> Result<Option<String>>;
}
