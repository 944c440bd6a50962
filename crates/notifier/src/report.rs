//! Tells the operator of one lane's backlog, failures and drops, at most once a second.

use std::collections::BTreeSet;

use tidings_schema::notification_queue::NotifierState;

use crate::transport::Settings;

/// What the gauge and the log have been told so far.
pub struct Report<'a> {
    settings: &'a Settings,
    lane: u16,
    backlog: i64,
    dropped: u64,
    failing: BTreeSet<String>,
}

impl Drop for Report<'_> {
    fn drop(&mut self) {
        self.settings.backlog.dec_by(self.backlog);
    }
}

impl<'a> Report<'a> {
    pub fn new(settings: &'a Settings, lane: u16, dropped: u64) -> Self {
        Self { settings, lane, backlog: 0, dropped, failing: BTreeSet::new() }
    }

    pub fn update(&mut self, state: &NotifierState) {
        let (lane, what, backlog) = (self.lane, self.settings.what, state.backlog() as i64);
        self.settings.backlog.inc_by(backlog - std::mem::replace(&mut self.backlog, backlog));
        let mut recovered = std::mem::take(&mut self.failing);
        for (service, cause) in
            state.services.iter().filter_map(|one| Some((&one.name, one.failure.as_ref()?)))
        {
            if !recovered.remove(service) {
                tracing::warn!(lane, service, "{what} fail: {cause}");
            }
            self.failing.insert(service.clone());
        }
        for service in recovered {
            tracing::info!(lane, service, "{what} no longer fail");
        }
        let count = state.dropped - std::mem::replace(&mut self.dropped, state.dropped);
        if count > 0 {
            tracing::warn!(
                lane,
                "gave up {count} {what} that were too old, or whose rows were lost"
            );
        }
    }
}
