//! The log, which goes to standard error.

use std::{io, sync::OnceLock};

use tidings_api::audit::AUDIT;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

static FORMAT: OnceLock<LogFormat> = OnceLock::new();

#[derive(Clone, Copy, PartialEq)]
pub enum LogFormat {
    Text,
    Json,
}

pub fn log_format(text: &str) -> Result<LogFormat, &'static str> {
    match text.trim().to_ascii_lowercase().as_str() {
        "text" => Ok(LogFormat::Text),
        "json" => Ok(LogFormat::Json),
        _ => Err("expected text or json"),
    }
}

pub fn is_json() -> bool {
    FORMAT.get() == Some(&LogFormat::Json)
}

/// Libraries log only warnings and errors, because their debug output can hold frames and
/// credentials.
pub fn start(level: LevelFilter, format: LogFormat) {
    let targets = Targets::new()
        .with_default(level.min(LevelFilter::WARN))
        .with_target("tidings", level)
        .with_target("tidings::exit", LevelFilter::ERROR)
        .with_target(AUDIT, LevelFilter::INFO);
    let lines = fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
    let lines = match FORMAT.get_or_init(|| format) {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(targets).init();
}

pub fn start_for_command() {
    start(LevelFilter::WARN, LogFormat::Text);
}

/// The name of the person who runs this command, according to the environment.
pub fn operator() -> Option<String> {
    ["SUDO_USER", "USER"].into_iter().find_map(|name| std::env::var(name).ok())
}

/// Writes the audit entry for a change that a command makes directly, without a server.
pub fn audit(action: &str, subject: &str, detail: Option<String>) {
    tracing::info!(target: AUDIT, action, subject, detail, outcome = "ok", operator = operator(), "audit");
}
