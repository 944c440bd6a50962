//! What messages cost, as the difference between two readings.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::{process::Process, report::Report, server::Server};

pub struct Cpu {
    at: Instant,
    server: Duration,
    generator: Duration,
}

impl Cpu {
    pub fn read(server: Process) -> Result<Self> {
        Ok(Self { at: Instant::now(), server: server.cpu()?, generator: Process::this().cpu()? })
    }

    pub fn report_since(&self, before: &Self, messages: u64, report: &mut Report) {
        let (server, generator) = (self.server - before.server, self.generator - before.generator);
        let micros_each = |used: Duration| used.as_micros() as f64 / messages as f64;
        let percent = |used: Duration| 100.0 * used.div_duration_f64(self.at - before.at);
        report.add_rounded("server_cpu_us_per_delivery", micros_each(server));
        report.add_rounded("server_cpu_percent", percent(server));
        report.add_rounded("generator_cpu_us_per_delivery", micros_each(generator));
        report.add_rounded("generator_cpu_percent", percent(generator));
    }
}

/// A reading of what is stored. Take it while no message is in flight, so that the counts are
/// exact.
pub struct Stored {
    messages: f64,
    rows: f64,
    disk_bytes: Option<f64>,
    written_bytes: f64,
}

impl Stored {
    pub fn read(server: &Server) -> Result<Self> {
        let metrics = server.metrics()?;
        Ok(Self {
            messages: metrics.get("tidings_messages_total")?,
            rows: metrics.get("tidings_rows_total")?,
            disk_bytes: server.storage.disk_bytes()?.map(|bytes| bytes as f64),
            written_bytes: server.process()?.written_bytes()? as f64,
        })
    }

    pub fn report_since(&self, before: &Self, sent: u64, report: &mut Report) -> Result<()> {
        let messages = self.messages - before.messages;
        ensure!(messages == sent as f64, "the server counts {messages} messages of {sent}");
        report.add_rounded("rows_per_message", (self.rows - before.rows) / messages);
        if let Some((after, earlier)) = self.disk_bytes.zip(before.disk_bytes) {
            let written = self.written_bytes - before.written_bytes;
            report.add_rounded("disk_bytes_per_message", (after - earlier) / messages);
            report.add_rounded("written_bytes_per_message", written / messages);
        }
        Ok(())
    }
}
