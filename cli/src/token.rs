use std::time::Duration;

use tidings_idgen::Clock;
use tidings_protocol::{UserId, frame::encode};

use crate::{exit, keys::KeySource, settings};

const EXAMPLES: &str = "\
Examples:
  tidings token alice
  tidings token 'auth0|5f' --ttl 15m --json";

/// Sign a token for a user, as your app's backend would
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct TokenArgs {
    /// Any text of 1 to 128 bytes
    user: UserId,
    /// How long the token is valid
    #[arg(long, default_value = "1h", value_name = "TIME", value_parser = settings::period)]
    ttl: Duration,
    /// Print the token, its user and its expiry as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    keys: KeySource,
}

pub fn run(args: TokenArgs) -> anyhow::Result<()> {
    let token = args.keys.tokens()?.sign(args.user, args.ttl, Clock::default().now_ms())?;
    exit::print(if args.json { encode(&token) } else { token.token })
}
