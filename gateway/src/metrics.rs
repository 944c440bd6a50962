//! Counts the resets, errors and close codes that connections send to their clients.

use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};
use tidings_api::Counters;
use tidings_protocol::{Error, ErrorCode};

pub struct Metrics {
    resets: Counter,
    errors: Counters,
    closes: Family<[(&'static str, u32); 1], Counter>,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let errors = Counters::new("code", ErrorCode::ALL.map(ErrorCode::as_str));
        let metrics = Self { resets: Counter::default(), errors, closes: Family::default() };
        registry.register("resets", "Cursors that could not be honoured", metrics.resets.clone());
        metrics.errors.register(registry, "errors", "Error frames, by code");
        let help = "Connections closed by the server, by close code";
        registry.register("closes", help, metrics.closes.clone());
        metrics
    }

    pub fn count_reset(&self) {
        self.resets.inc();
    }

    pub fn count_error(&self, error: &Error) {
        self.errors.add(error.code.as_str(), 1);
    }

    pub fn count_close(&self, code: u16) {
        self.closes.get_or_create(&[("code", code.into())]).inc();
    }
}
