//! How the input is to be read.

use std::path::PathBuf;

use tidings_protocol::Tenant;

use crate::time::TimeZone;

pub struct Settings {
    /// Where attached files are looked for, besides the input itself.
    pub files: Option<PathBuf>,
    pub user_map: Option<PathBuf>,
    pub slack_names: SlackNames,
    /// Whether Slack's public channels become groups that only their members see.
    pub is_private: bool,
    pub tenant: Option<Tenant>,
    /// For times that have no offset.
    pub time_zone: Option<TimeZone>,
    /// Zero if the server stores no files.
    pub max_file_bytes: u64,
    pub now_ms: u64,
}

/// What becomes the id of a Slack user whom the map does not name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SlackNames {
    Name,
    Email,
    Id,
    /// `slack:` and their Slack id, which no user of the app has by accident.
    Placeholder,
}
