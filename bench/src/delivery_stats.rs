//! Rate and latency within the measured part of a run.

use std::{ops::Range, time::Duration};

use anyhow::Result;
use hdrhistogram::Histogram;

pub struct DeliveryStats {
    window: Range<Duration>,
    /// Deliveries in each whole second of the window.
    pub seconds: Vec<u64>,
    /// Deliveries in the window.
    pub delivered: u64,
    latency_micros: Histogram<u64>,
    /// If it is `Some`, it gets the due time and the latency of every delivery.
    pub latencies: Option<Vec<(Duration, Duration)>>,
}

impl DeliveryStats {
    pub fn new(window: Range<Duration>) -> Result<Self> {
        let seconds = vec![0; (window.end - window.start).as_secs() as usize];
        let longest = Duration::from_hours(24).as_micros() as u64;
        Ok(Self {
            window,
            seconds,
            delivered: 0,
            latency_micros: Histogram::new_with_max(longest, 3)?,
            latencies: None,
        })
    }

    pub fn record(&mut self, due: Duration, received: Duration) {
        if let Some(latencies) = &mut self.latencies {
            latencies.push((due, received.saturating_sub(due)));
        }
        if self.window.contains(&received) {
            self.delivered += 1;
            let second = (received - self.window.start).as_secs() as usize;
            if let Some(count) = self.seconds.get_mut(second) {
                *count += 1;
            }
        }
        // Select by `due`, or a stall at the end of the window would omit the messages that it
        // delayed.
        if self.window.contains(&due) {
            self.latency_micros.saturating_record(received.saturating_sub(due).as_micros() as u64);
        }
    }

    /// `None` if no message was due in the window.
    pub fn latency_ms(&self, quantile: f64) -> Option<f64> {
        let micros = &self.latency_micros;
        (!micros.is_empty()).then(|| micros.value_at_quantile(quantile) as f64 / 1e3)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_counts_by_receipt_and_the_latency_by_intent() {
        let ms = Duration::from_millis;
        let mut stats = DeliveryStats::new(ms(1000)..ms(3500)).unwrap();
        assert_eq!(stats.latency_ms(0.5), None);
        for (due, received) in [(0, 999), (0, 1000), (1500, 1502), (3200, 3202), (3400, 3900)] {
            stats.record(ms(due), ms(received));
        }
        assert_eq!((stats.delivered, &stats.seconds[..]), (3, &[2, 0][..]));
        assert_eq!([0.5, 1.0].map(|at| stats.latency_ms(at).unwrap().round()), [2.0, 500.0]);
    }
}
