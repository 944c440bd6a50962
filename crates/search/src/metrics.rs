//! What search counts.

use prometheus_client::{
    metrics::{
        counter::Counter,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

pub struct Metrics {
    pub indexed: Counter,
    pub builds: Counter,
    pub cache_hits: Counter,
    pub cache_misses: Counter,
    pub index_seconds: Histogram,
    pub incomplete_shards: Gauge,
    pub bytes: Gauge,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let registry = registry.sub_registry_with_prefix("search");
        let mut counter = |name, help| {
            let counter = Counter::default();
            registry.register(name, help, counter.clone());
            counter
        };
        let metrics = Self {
            indexed: counter("indexed", "Messages that this node has read into the search index"),
            builds: counter("builds", "Shards for which this node has begun to read all history"),
            cache_hits: counter("cache_hits", "Lookups in a shard that the query cache answered"),
            cache_misses: counter("cache_misses", "Lookups in a shard that searched its files"),
            index_seconds: Histogram::new(exponential_buckets(0.000_25, 2.0, 14)),
            incomplete_shards: Gauge::default(),
            bytes: Gauge::default(),
        };
        let help = "Time to find a query's candidates in this node's shards";
        registry.register("index_seconds", help, metrics.index_seconds.clone());
        let help = "Shards that this node answers for, and that are being built, behind or failing";
        registry.register("incomplete_shards", help, metrics.incomplete_shards.clone());
        registry.register("bytes", "The size of this node's shards", metrics.bytes.clone());
        metrics
    }
}
