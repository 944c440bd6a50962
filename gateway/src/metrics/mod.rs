mod state;

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
pub use state::State;
use tidings_protocol::{Action, Error, ErrorCode};

pub type Labelled = Family<[(&'static str, &'static str); 1], Counter>;

pub struct Metrics {
    pub connections: Gauge,
    pub catch_ups: Counter,
    pub overflows: Counter,
    pub resets: Counter,
    pub channel_reads: Counter,
    pub request_seconds: Histogram,
    throttled: Labelled,
    hook_calls: Labelled,
    api_calls: Labelled,
    errors: Labelled,
    closes: Family<[(&'static str, u32); 1], Counter>,
}

/// Or Prometheus would not see the first of each as an increase.
pub fn start_at_zero(counters: &Labelled, label: &'static str, values: &[&'static str]) {
    values.iter().for_each(|value| drop(counters.get_or_create(&[(label, value)])));
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let (connections, catch_ups, overflows, resets, channel_reads) = Default::default();
        let (throttled, hook_calls, api_calls, errors, closes) = Default::default();
        let request_seconds = Histogram::new(exponential_buckets(0.000_25, 2.0, 16));
        let metrics = Self {
            connections,
            catch_ups,
            overflows,
            resets,
            channel_reads,
            request_seconds,
            throttled,
            hook_calls,
            api_calls,
            errors,
            closes,
        };
        start_at_zero(&metrics.throttled, "action", &Action::ALL.map(Action::as_str));
        let codes = ErrorCode::ALL.map(ErrorCode::as_str);
        start_at_zero(&metrics.errors, "code", &codes);
        start_at_zero(&metrics.api_calls, "code", &[&codes[..], &["ok"]].concat());
        start_at_zero(&metrics.hook_calls, "outcome", &["allow", "rewrite", "reject", "failure"]);
        registry.register(
            "request_seconds",
            "Time to answer a connection's batch of requests that store something",
            metrics.request_seconds.clone(),
        );
        registry.register(
            "throttled",
            "Requests that a user's quota refused, by action",
            metrics.throttled.clone(),
        );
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

    pub fn throttled(&self, action: Action, count: u64) {
        self.throttled.get_or_create(&[("action", action.as_str())]).inc_by(count);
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
