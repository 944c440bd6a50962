//! The arguments of `tidings chat`.

use std::path::PathBuf;

use clap::{ArgGroup, builder::NonEmptyStringValueParser};
use tidings_protocol::{Name, UserId};

use crate::token::SignerArgs;

const EXAMPLES: &str = "\
Examples:
  tidings chat alice --to bob                      in one terminal,
  tidings chat bob --to alice                      and in another
  tidings chat alice --group Trip --with bob,eve   open your group Trip, or create it
  tidings chat alice --channel News                follow the channel News, or create it
  echo 'build done' | tidings chat ci --to alice   send, wait until it is stored, and exit
  tidings chat bob --to alice --json < /dev/null   print what was missed, and exit

Each line of input is one message, or one of these:
  /send PATH [CAPTION]                             send a file
  /send --plain PATH [CAPTION]                     send it as application/octet-stream, with no preview
  /save [NUMBER] [FOLDER]                          save the files of that message, or the latest

Ctrl-D ends the chat once every line is done; Ctrl-C ends it at once. The exit code is 1 if a line
failed.";

/// Chat with a user, a group or a channel from the terminal
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("conversation").required(true))]
pub struct ChatArgs {
    /// Who you are
    pub user: UserId,
    /// Who gets your messages
    #[arg(long, value_name = "PEER", group = "conversation")]
    pub to: Option<UserId>,
    /// The title or id of a group of yours; created if you have none of that title
    #[arg(long, value_name = "TITLE", group = "conversation", value_parser = NonEmptyStringValueParser::new())]
    pub group: Option<String>,
    /// Users to have in the group
    #[arg(long, value_name = "USER,…", value_delimiter = ',', conflicts_with_all = ["to", "channel"])]
    pub with: Vec<UserId>,
    /// The title or id of a channel to follow; created if there is none of that title
    #[arg(long, value_name = "TITLE", group = "conversation", value_parser = NonEmptyStringValueParser::new())]
    pub channel: Option<String>,
    /// The server's WebSocket, ws:// or wss://
    #[arg(long, env = "TIDINGS_URL", default_value = "ws://127.0.0.1:7400/v1/ws")]
    pub url: String,
    /// PEM authorities to trust for wss://, in place of the system's
    #[arg(long, env = "TIDINGS_CA", value_name = "FILE")]
    pub ca: Option<PathBuf>,
    /// The name under which the server remembers what you have seen
    #[arg(long, value_name = "NAME", default_value = "chat")]
    pub device: Name,
    /// USER's token [default: from the server's demo route, else signed with the local secret]
    #[arg(long, env = "TIDINGS_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// Obey /send and /save in piped input too. Without it they are text there, so that a log cannot send your files
    #[arg(long)]
    pub commands: bool,
    /// Print one JSON object per line
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub signer: SignerArgs,
}
