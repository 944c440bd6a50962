//! The metrics that are computed from the node and its process at each scrape.

use std::{fmt, fs, sync::Weak};

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric},
    metrics::{MetricType, counter::ConstCounter, gauge::ConstGauge},
};
use tidings_bus::{Role, messages::node::Status};
use tidings_protocol::admin::{NodeState, Severity};

use super::node::NodeHealth;

/// The unit of the times in `/proc`, on every architecture that Rust runs Linux on.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Debug)]
pub struct NodeCollector(pub Weak<NodeHealth>);

impl Collector for NodeCollector {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let Some(health) = self.0.upgrade() else { return Ok(()) };
        let (Status { state, lag_ms, disk, .. }, roster) = (health.status(), health.bus.roster());
        let (node_info, lanes) = (health.bus.node_info(), health.dataset.lanes);
        let owns = |lane: &u16| roster.owns(node_info.id, Role::Delivery, *lane);
        let stored = health.store.problems();
        let max_open_files = read_proc("limits", "Max open files", 0);
        for (name, help, value) in [
            ("ready", "Whether /readyz says 200", Some(u64::from(state == NodeState::Ready))),
            (
                "draining",
                "Whether the node is draining or shutting down",
                Some(health.connections.is_draining().into()),
            ),
            ("nodes", "Live nodes, as this one sees them", Some(roster.nodes.len() as u64)),
            ("lanes", "Lanes of the data", Some(lanes.count().into())),
            (
                "lanes_owned",
                "Lanes that this node owns",
                Some(lanes.all().filter(owns).count() as u64),
            ),
            (
                "max_connections",
                "The most connections that this node takes",
                Some(health.connections.max()),
            ),
            (
                "storage_errors",
                "Errors of the stored data that `tidings health` lists, such as a damaged file",
                Some(stored.iter().filter(|one| one.severity == Severity::Error).count() as u64),
            ),
            ("data_bytes", "Size of the data folder", disk.map(|disk| disk.data_bytes)),
            (
                "disk_free_bytes",
                "Free space on the data folder's disk",
                disk.map(|disk| disk.free_bytes),
            ),
            ("disk_bytes", "Size of the data folder's disk", disk.map(|disk| disk.total_bytes)),
            (
                "resident_bytes",
                "Resident memory",
                read_proc("status", "VmRSS:", 0).map(|kib| kib << 10),
            ),
            (
                "open_files",
                "Open files and sockets",
                fs::read_dir("/proc/self/fd").ok().map(|all| all.count() as u64),
            ),
            ("max_open_files", "The limit of open files and sockets", max_open_files),
        ] {
            if let Some(value) = value {
                ConstGauge::new(value).encode(encoder.encode_descriptor(
                    name,
                    help,
                    None,
                    MetricType::Gauge,
                )?)?;
            }
        }
        let help =
            "The longest, in the last 10 s, from a lane deciding a commit to this node hearing it";
        let lag = encoder.encode_descriptor("lag_seconds", help, None, MetricType::Gauge)?;
        ConstGauge::new(lag_ms as f64 / 1000.0).encode(lag)?;
        if let Some((user, kernel)) = read_proc("stat", ") ", 11).zip(read_proc("stat", ") ", 12)) {
            let cpu = encoder.encode_descriptor(
                "cpu_seconds",
                "Processor time",
                None,
                MetricType::Counter,
            )?;
            ConstCounter::new((user + kernel) as f64 / TICKS_PER_SECOND).encode(cpu)?;
        }
        let mut build =
            encoder.encode_descriptor("build_info", "The version", None, MetricType::Gauge)?;
        ConstGauge::new(1).encode(build.encode_family(&[("version", node_info.version)])?)?;
        let mut all = encoder.encode_descriptor(
            "dependency_up",
            "Whether a dependency works",
            None,
            MetricType::Gauge,
        )?;
        for one in health.watchdog.dependencies() {
            ConstGauge::new(i64::from(one.ok)).encode(all.encode_family(&[("name", one.name)])?)?;
        }
        Ok(())
    }
}

/// Reads the number that is `word` words after `label` in a file of `/proc/self`, on Linux only.
fn read_proc(file: &str, label: &str, word: usize) -> Option<u64> {
    let text = fs::read_to_string(format!("/proc/self/{file}")).ok()?;
    text.rsplit_once(label)?.1.split_whitespace().nth(word)?.parse().ok()
}
