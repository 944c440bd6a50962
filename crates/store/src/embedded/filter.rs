//! The compaction filter. It drops expired rows, applies the throttle, and aborts at shutdown.

use fjall::compaction::filter::{
    CompactionFilter, CompactionFilterResult, Context, Factory, ItemAccessor, Verdict,
};
use tidings_idgen::Clock;

use super::{
    codec,
    throttle::{Throttle, ThrottledTask},
};

pub struct Filters {
    pub clock: Clock,
    pub throttle: Throttle,
    /// Whether a sealed tree lies below. Dropping a row would then expose its older version there.
    pub hides_sealed: bool,
}

struct Filter {
    now_ms: u64,
    task: ThrottledTask,
    hides_sealed: bool,
}

impl Factory for Filters {
    fn name(&self) -> &str {
        "expiry"
    }

    fn make_filter(&self, _: &Context) -> Box<dyn CompactionFilter> {
        let (now_ms, task) = (self.clock.now_ms(), self.throttle.task());
        Box::new(Filter { now_ms, task, hides_sealed: self.hides_sealed })
    }
}

impl CompactionFilter for Filter {
    fn filter_item(&mut self, item: ItemAccessor<'_>, _: &Context) -> CompactionFilterResult {
        self.task.step()?;
        Ok(match codec::has_expired(&item.value()?, self.now_ms) {
            false => Verdict::Keep,
            true if self.hides_sealed => Verdict::ReplaceValue(codec::DELETED.into()),
            true => Verdict::Remove,
        })
    }
}
