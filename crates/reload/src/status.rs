//! What `tidings health` and the metrics say about the keys.

use std::{collections::BTreeMap, fmt, sync::Arc};

use parking_lot::Mutex;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric},
    metrics::{MetricType, counter::ConstCounter, gauge::ConstGauge},
};

use crate::{KeySet, Validity, source::Outcome};

#[derive(Clone, Default)]
pub struct Status(BTreeMap<KeySet, State>);

#[derive(Clone, Default)]
struct State {
    reloads: u64,
    failure: Option<String>,
    certificates: BTreeMap<&'static str, Validity>,
}

impl Status {
    /// A sentence for each set of keys whose files cannot be loaded.
    pub fn failures(&self) -> impl Iterator<Item = &str> {
        self.0.values().filter_map(|state| state.failure.as_deref())
    }

    /// The certificates that were loaded last, by flag.
    pub fn certificates(&self) -> BTreeMap<&'static str, Validity> {
        self.0.values().flat_map(|state| state.certificates.clone()).collect()
    }

    pub(crate) fn add(&mut self, keys: KeySet, certificates: BTreeMap<&'static str, Validity>) {
        self.0.insert(keys, State { certificates, ..State::default() });
    }

    /// Returns the failure, unless it is known already.
    pub(crate) fn record(&mut self, keys: KeySet, outcome: Outcome) -> Option<String> {
        let state = self.0.entry(keys).or_default();
        match outcome {
            Ok(certificates) => {
                *state = State { reloads: state.reloads + 1, failure: None, certificates };
                None
            }
            Err(cause) => {
                let failure = format!("cannot reload {}: {cause}", keys.name);
                let known = state.failure.replace(failure.clone());
                Some(failure).filter(|failure| Some(failure) != known.as_ref())
            }
        }
    }
}

pub(crate) struct StatusCollector(pub Arc<Mutex<Status>>);

impl fmt::Debug for StatusCollector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("StatusCollector")
    }
}

impl Collector for StatusCollector {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let status = self.0.lock().clone();
        // The listener's certificate has metrics and an alert of its own.
        let mut others = status.0.clone();
        if let Some(tls) = others.remove(&KeySet::TLS_CERTIFICATE) {
            let help = "Times that a changed certificate was loaded";
            let reloads =
                encoder.encode_descriptor("tls_reloads", help, None, MetricType::Counter)?;
            ConstCounter::new(tls.reloads).encode(reloads)?;
            let help = "1 while changed certificate files cannot be loaded";
            let unusable =
                encoder.encode_descriptor("tls_files_unusable", help, None, MetricType::Gauge)?;
            ConstGauge::new(i64::from(tls.failure.is_some())).encode(unusable)?;
        }
        let help = "Times that changed keys were loaded";
        let mut all = encoder.encode_descriptor("key_reloads", help, None, MetricType::Counter)?;
        for (keys, state) in &others {
            ConstCounter::new(state.reloads).encode(all.encode_family(&[("keys", keys.label)])?)?;
        }
        let help = "1 while changed keys cannot be loaded";
        let mut all = encoder.encode_descriptor("keys_unusable", help, None, MetricType::Gauge)?;
        for (keys, state) in &others {
            ConstGauge::new(i64::from(state.failure.is_some()))
                .encode(all.encode_family(&[("keys", keys.label)])?)?;
        }
        let mut certificates = |name, help, value: fn(Validity) -> u64| {
            let mut all = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            status.certificates().into_iter().try_for_each(|(flag, validity)| {
                let setting = flag.trim_start_matches('-').replace('-', "_");
                ConstGauge::new(value(validity)).encode(all.encode_family(&[("setting", setting)])?)
            })
        };
        certificates(
            "certificate_expiry_timestamp_seconds",
            "When a certificate expires, in Unix time",
            |validity| validity.not_after,
        )?;
        certificates(
            "certificate_lifetime_seconds",
            "How long a certificate is valid in all",
            Validity::lifetime,
        )
    }
}
