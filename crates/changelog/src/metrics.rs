//! Each consumer's lag in the lanes that this node owns.

use std::{sync::Arc, sync::atomic::AtomicU64, time::Duration};

use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use tidings_idgen::Clock;
use tidings_protocol::Name;
use tidings_schema::changes::{LogEnd, Progress};
use tidings_store::Store;
use tokio::{sync::watch, time::sleep};

const REPORT_INTERVAL: Duration = Duration::from_secs(1);

type ConsumerLabel = [(&'static str, String); 1];
type LaneLabels = [(&'static str, String); 2];
type Seconds = Gauge<f64, AtomicU64>;

#[derive(Default)]
pub struct Metrics {
    lag: Family<LaneLabels, Gauge>,
    lag_seconds: Family<LaneLabels, Seconds>,
    delay_seconds: Family<ConsumerLabel, Seconds>,
    missed: Family<ConsumerLabel, Counter>,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Arc<Self> {
        let metrics = Self::default();
        let registry = registry.sub_registry_with_prefix("consumer");
        let help = "Changes after a consumer's stored position in a lane's change log";
        registry.register("lag", help, metrics.lag.clone());
        let help = "The age of the oldest of those changes";
        registry.register("lag_seconds", help, metrics.lag_seconds.clone());
        let help = "How long a consumer leaves each change unread on purpose";
        registry.register("delay_seconds", help, metrics.delay_seconds.clone());
        let help = "Changes that had expired or were damaged before a consumer read them";
        registry.register("missed", help, metrics.missed.clone());
        Arc::new(metrics)
    }

    pub fn count_missed(&self, consumer: &str, count: u64) {
        self.missed.get_or_create(&[("consumer", consumer.into())]).inc_by(count);
    }
}

/// Keeps one lane's gauges current, and removes them when it is dropped. It runs in its own task,
/// so that the lag of a consumer that hangs goes on rising.
pub struct LagReporter {
    metrics: Arc<Metrics>,
    lane: u16,
    consumer: Name,
    labels: LaneLabels,
}

impl LagReporter {
    pub fn new(metrics: Arc<Metrics>, lane: u16, consumer: Name, delay: Duration) -> Self {
        let label = ("consumer", str::to_owned(&consumer));
        metrics.delay_seconds.get_or_create(std::array::from_ref(&label)).set(delay.as_secs_f64());
        // The series must exist at zero, or Prometheus would not see the first loss as an increase.
        metrics.count_missed(&consumer, 0);
        Self { metrics, lane, consumer, labels: [label, ("lane", lane.to_string())] }
    }

    pub async fn run(
        self,
        store: Store,
        clock: Clock,
        saved: watch::Receiver<Progress>,
        end: watch::Receiver<LogEnd>,
    ) {
        loop {
            let (position, end) = (saved.borrow().position, end.borrow().clone());
            let lag = store.lag(self.lane, &self.consumer, (position, &end), clock.now_ms()).await;
            if let Ok(lag) = lag {
                self.metrics.lag.get_or_create(&self.labels).set(lag.changes as i64);
                self.metrics.lag_seconds.get_or_create(&self.labels).set(lag.age_ms as f64 / 1e3);
            }
            sleep(REPORT_INTERVAL).await;
        }
    }
}

impl Drop for LagReporter {
    fn drop(&mut self) {
        self.metrics.lag.remove(&self.labels);
        self.metrics.lag_seconds.remove(&self.labels);
    }
}
