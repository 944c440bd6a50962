use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use tidings_protocol::Error;

#[derive(Default)]
pub struct Metrics {
    pub connections: Gauge,
    pub catch_ups: Counter,
    pub overflows: Counter,
    pub resets: Counter,
    pub channel_reads: Counter,
    hook_calls: Family<[(&'static str, &'static str); 1], Counter>,
    api_calls: Family<[(&'static str, &'static str); 1], Counter>,
    errors: Family<[(&'static str, &'static str); 1], Counter>,
    closes: Family<[(&'static str, u32); 1], Counter>,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        registry.register(
            "connections",
            "Connections that have said hello",
            metrics.connections.clone(),
        );
        registry.register(
            "catch_ups",
            "Times that a connection read its events from the store",
            metrics.catch_ups.clone(),
        );
        registry.register(
            "queue_overflows",
            "Times that a reader was too slow for live events",
            metrics.overflows.clone(),
        );
        registry.register("resets", "Cursors that could not be honoured", metrics.resets.clone());
        registry.register(
            "channel_reads",
            "Times that a channel's recent posts were not cached",
            metrics.channel_reads.clone(),
        );
        registry.register(
            "before_send_calls",
            "Calls to the before-send hook, by outcome",
            metrics.hook_calls.clone(),
        );
        registry.register(
            "api_calls",
            "Calls to the backend API, by `ok` or error code",
            metrics.api_calls.clone(),
        );
        registry.register("errors", "Error frames, by code", metrics.errors.clone());
        registry.register(
            "closes",
            "Connections closed by the server, by close code",
            metrics.closes.clone(),
        );
        metrics
    }

    pub fn refused(&self, error: &Error) {
        self.errors.get_or_create(&[("code", error.code.as_str())]).inc();
    }

    pub fn screened(&self, outcome: &'static str) {
        self.hook_calls.get_or_create(&[("outcome", outcome)]).inc();
    }

    pub fn called(&self, error: Option<&Error>) {
        self.api_calls
            .get_or_create(&[("code", error.map_or("ok", |error| error.code.as_str()))])
            .inc();
    }

    pub fn closed(&self, code: u16) {
        self.closes.get_or_create(&[("code", code.into())]).inc();
    }
}
