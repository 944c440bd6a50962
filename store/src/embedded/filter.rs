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
}

struct Filter {
    now_ms: u64,
    pace: Pace,
}

impl Factory for Filters {
    fn name(&self) -> &str {
        "expiry"
    }

    fn make_filter(&self, _: &Context) -> Box<dyn CompactionFilter> {
        Box::new(Filter { now_ms: self.clock.now_ms(), pace: self.brake.pace() })
    }
}

impl CompactionFilter for Filter {
    fn filter_item(&mut self, item: ItemAccessor<'_>, _: &Context) -> CompactionFilterResult {
        self.pace.step()?;
        let has_expired = codec::has_expired(&item.value()?, self.now_ms);
        Ok(if has_expired { Verdict::Remove } else { Verdict::Keep })
    }
}
