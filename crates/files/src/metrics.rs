//! The metrics of files.

use prometheus_client::{
    metrics::{counter::Counter, gauge::Gauge},
    registry::Registry,
};

#[derive(Default)]
pub struct Metrics {
    pub uploads: Counter,
    pub refused: Counter,
    pub bytes_in: Counter,
    pub bytes_out: Counter,

    pub failures: Counter,
    pub is_usable: Gauge,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        for (name, help, counter) in [
            ("uploads", "Uploads that were completed", &metrics.uploads),
            ("uploads_refused", "Uploads whose picture was broken or too large", &metrics.refused),
            ("upload_bytes", "Bytes of files received", &metrics.bytes_in),
            ("download_bytes", "Bytes of files sent", &metrics.bytes_out),
            (
                "file_storage_failures",
                "Reads, writes and removals that the file storage failed",
                &metrics.failures,
            ),
        ] {
            registry.register(name, help, counter.clone());
        }
        let help = "1 unless the file storage is unreachable, nearly full or not this data's";
        registry.register("file_storage_usable", help, metrics.is_usable.clone());
        metrics.is_usable.set(1);
        metrics
    }
}
