//! Formats what commands print: JSON, or tables in which users' text is escaped.

use std::time::{Duration, UNIX_EPOCH};

use serde::Serialize;
use tidings_protocol::frame::encode;

use crate::exit;

/// The end of the year 9999.
const LAST_TIME_MS: u64 = 253_402_300_799_999;

#[derive(clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Format {
    pub fn render<T: Serialize>(&self, answer: &T, readable: impl FnOnce(&T) -> String) -> String {
        if self.json { encode(answer) } else { readable(answer) }
    }

    pub fn print<T: Serialize>(
        &self,
        answer: &T,
        readable: impl FnOnce(&T) -> String,
    ) -> anyhow::Result<()> {
        exit::print(self.render(answer, readable))
    }
}

/// Aligned columns. Cells may hold users' text, so whatever a terminal would act on is escaped.
pub fn table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    aligned([heading.map(str::to_owned)].into_iter().chain(rows))
}

/// Aligned lines of `label: value`.
pub fn labelled_values<'a>(rows: impl IntoIterator<Item = (&'a str, String)>) -> String {
    aligned(rows.into_iter().map(|(label, value)| [format!("{label}:"), value]))
}

fn aligned<const N: usize>(rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.map(|row| row.map(|cell| as_text(&cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>()
    };
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

/// Escapes control characters, so that users' text cannot act on the terminal.
pub fn as_text(text: &str) -> String {
    text.escape_debug().to_string().replace("\\'", "'").replace("\\\"", "\"")
}

pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// An enum variant's JSON name, with spaces for underscores.
pub fn word(variant: &impl Serialize) -> String {
    encode(variant).trim_matches('"').replace('_', " ")
}

fn system_time(unix_ms: u64) -> std::time::SystemTime {
    UNIX_EPOCH + Duration::from_millis(unix_ms.min(LAST_TIME_MS))
}

/// Formats a time in UTC, as the log does.
pub fn time(unix_ms: u64) -> String {
    humantime::format_rfc3339_seconds(system_time(unix_ms)).to_string()
}

pub fn exact_time(unix_ms: u64) -> String {
    humantime::format_rfc3339_millis(system_time(unix_ms)).to_string()
}

pub fn size(bytes: u64) -> String {
    let units = [("TiB", 40), ("GiB", 30), ("MiB", 20)];
    let (unit, shift) =
        units.into_iter().find(|(_, shift)| bytes >> shift > 0).unwrap_or(("KiB", 10));
    format!("{:.1} {unit}", bytes as f64 / (1_u64 << shift) as f64)
}
