//! What every compaction asks of each row: it drops the expired, and gives up at shutdown.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use fjall::compaction::filter::{
    CompactionFilter, CompactionFilterResult, Context, Factory, ItemAccessor, Verdict,
};
use tidings_idgen::Clock;

use super::codec;

/// Ends long work when the store closes. What was left undone is done after the next start.
#[derive(Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    pub fn ask(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_asked(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn check(&self) -> io::Result<()> {
        if self.is_asked() { Err(io::Error::other("the store is closing")) } else { Ok(()) }
    }
}

pub struct Filters {
    pub clock: Clock,
    pub stop: Stop,
}

struct Filter {
    now_ms: u64,
    stop: Stop,
}

impl Factory for Filters {
    fn name(&self) -> &str {
        "expiry"
    }

    fn make_filter(&self, _: &Context) -> Box<dyn CompactionFilter> {
        Box::new(Filter { now_ms: self.clock.now_ms(), stop: self.stop.clone() })
    }
}

impl CompactionFilter for Filter {
    fn filter_item(&mut self, item: ItemAccessor<'_>, _: &Context) -> CompactionFilterResult {
        self.stop.check()?;
        let has_expired = codec::has_expired(&item.value()?, self.now_ms);
        Ok(if has_expired { Verdict::Remove } else { Verdict::Keep })
    }
}
