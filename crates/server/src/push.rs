//! The settings of push notifications.

use std::time::Duration;

use clap::{ArgAction, builder::BoolishValueParser};
use tidings_reload::Reloader;

use crate::{
    http_client::HttpClientArgs,
    parse::{duration, period},
    push_services::PushServiceArgs,
};

#[derive(clap::Args)]
pub struct PushArgs {
    /// How long a connected user has to read a message before their devices are notified
    #[arg(long, env = "TIDINGS_PUSH_AFTER", default_value = "5s", value_name = "TIME", value_parser = duration, help_heading = "Push")]
    push_after: Duration,
    /// With `off`, no notification has a sender, title or text, whatever a user chooses
    #[arg(long, env = "TIDINGS_PUSH_PREVIEW", default_value = "on", value_name = "on|off", action = ArgAction::Set, value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = "Push")]
    push_preview: bool,
    /// How long a notification is tried, and how long its service keeps it for a device that is off
    #[arg(long, env = "TIDINGS_PUSH_RETENTION", default_value = "24h", value_name = "TIME", value_parser = period, help_heading = "Push")]
    push_retention: Duration,
    #[command(flatten)]
    services: PushServiceArgs,
}

impl PushArgs {
    pub fn open(
        &self,
        http_client: &HttpClientArgs,
        reloader: &Reloader,
    ) -> anyhow::Result<tidings_push::Settings> {
        anyhow::ensure!(
            self.push_after < self.push_retention,
            "--push-after must be shorter than --push-retention, or a connected user's notifications would expire unsent"
        );
        Ok(tidings_push::Settings {
            services: self.services.open(http_client, reloader)?,
            after: self.push_after,
            retention: self.push_retention,
            has_previews: self.push_preview,
        })
    }
}
