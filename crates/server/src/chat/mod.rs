//! `tidings chat`: a conversation in the terminal, on top of the Rust client.

mod args;
mod command;
mod conversation;
mod escape;
mod input;
mod labels;
mod login;
mod open;
mod output;
mod pending;
mod save;
mod session;
mod typed_path;

pub use args::ChatArgs;

pub async fn run(args: ChatArgs) -> anyhow::Result<()> {
    let (client, updates) = login::connect(&args).await?;
    session::Session::new(args, client).run(updates).await
}
