//! `tidings token`: signs a token for a user.

use std::time::Duration;

use anyhow::Context;
use tidings_auth::{Secrets, Tokens};
use tidings_idgen::Clock;
use tidings_protocol::{UserId, admin::Token};

use crate::{
    exit::Exit,
    keys::{Key, KeyArgs},
    logins::ClaimArgs,
    output::Format,
    parse,
};

const EXAMPLES: &str = "\
Examples:
  tidings token alice
  tidings token 'auth0|5f' --ttl 15m --json";

/// Sign a token for a user, as your app's backend would
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct TokenArgs {
    /// Any text of 1 to 128 bytes, after TENANT/ if there are tenants
    user: UserId,
    /// How long the token is valid
    #[arg(long, default_value = "1h", value_name = "TIME", value_parser = parse::period)]
    ttl: Duration,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    signer: SignerArgs,
}

/// What a command needs to sign a token that the server accepts.
#[derive(Clone, clap::Args)]
pub struct SignerArgs {
    #[command(flatten)]
    keys: KeyArgs,
    #[command(flatten)]
    claims: ClaimArgs,
}

impl SignerArgs {
    pub fn sign(&self, user: UserId, ttl: Duration) -> anyhow::Result<Token> {
        let secret = self.keys.get(Key::JwtSecret).context(
            "signing needs the server's secret, and a server with public keys has none unless it is given one",
        )?;
        let tokens = Tokens::new(Secrets::new(&[secret])?.into(), None, self.claims.rules());
        tokens.check_user(&user).map_err(|why| Exit::Usage.because(why))?;
        Ok(tokens.sign(user, ttl, Clock::default().now_ms())?)
    }
}

pub fn run(args: TokenArgs) -> anyhow::Result<()> {
    let token = args.signer.sign(args.user, args.ttl)?;
    args.format.print(&token, |token| token.token.clone())
}
