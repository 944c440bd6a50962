//! What every compaction asks of each row: it drops the expired, and gives up at shutdown.

use fjall::compaction::filter::{
    CompactionFilter, CompactionFilterResult, Context, Factory, ItemAccessor, Verdict,
};
use tidings_idgen::Clock;

use super::{
    codec,
    pace::{Brake, Pace},
};

pub struct Filters {
    pub clock: Clock,
    pub brake: Brake,
    /// Whether a sealed tree lies below, whose rows a dropped one would bring back.
    pub hides_sealed: bool,
}

struct Filter {
    now_ms: u64,
    pace: Pace,
    hides_sealed: bool,
}

impl Factory for Filters {
    fn name(&self) -> &str {
        "expiry"
    }

    fn make_filter(&self, _: &Context) -> Box<dyn CompactionFilter> {
        let (now_ms, pace) = (self.clock.now_ms(), self.brake.pace());
        Box::new(Filter { now_ms, pace, hides_sealed: self.hides_sealed })
    }
}

impl CompactionFilter for Filter {
    fn filter_item(&mut self, item: ItemAccessor<'_>, _: &Context) -> CompactionFilterResult {
        self.pace.step()?;
        Ok(match codec::has_expired(&item.value()?, self.now_ms) {
            false => Verdict::Keep,
            true if self.hides_sealed => Verdict::ReplaceValue(codec::DELETED.into()),
            true => Verdict::Remove,
        })
    }
}
