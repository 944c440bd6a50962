//! A family of counters with one label.

use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};

#[derive(Clone)]
pub struct Counters {
    label: &'static str,
    family: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Counters {
    /// Every value starts at zero, or Prometheus would not see its first count as an increase.
    pub fn new(label: &'static str, values: impl IntoIterator<Item = &'static str>) -> Self {
        let counters = Self { label, family: Family::default() };
        values.into_iter().for_each(|value| counters.add(value, 0));
        counters
    }

    pub fn register(&self, registry: &mut Registry, name: &str, help: &str) {
        registry.register(name, help, self.family.clone());
    }

    pub fn add(&self, value: &'static str, count: u64) {
        self.family.get_or_create(&[(self.label, value)]).inc_by(count);
    }
}
