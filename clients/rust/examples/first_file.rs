//! Alice sends Bob a file, and he saves it. Start `tidings serve --demo` first, and give a path.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::json;
use tidings_client::{
    Config, Event, MessageFile, NewFile, Update,
    protocol::{Json, admin::Token, request::MessageSend},
};

pub async fn first_file(server: &str, path: &Path, folder: &Path) -> anyhow::Result<PathBuf> {
    let login = |user| -> anyhow::Result<Config> {
        let demo = ureq::post(format!("http://{server}/demo/token"));
        let token: Token = demo.send_json(json!({"user": user}))?.body_mut().read_json()?;
        Ok(Config::new(format!("ws://{server}/v1/ws"), token.token).skip_backlog())
    };
    let (alice, _) = login("alice")?.connect().await?;
    let (bob, mut updates) = login("bob")?.connect().await?;

    let file = NewFile::from_path(path)?;
    let (mut progress, size) = (file.progress(), file.size());
    let caption = MessageSend::new(Json::of(&json!({"text": "My notes"}))?);
    let sending = alice.send_files(MessageSend { to: "bob".parse().ok(), ..caption }, [file]);
    while let Some(sent) = progress.next().await {
        println!("{sent} of {size} bytes");
    }
    sending.await?;

    while let Some(update) = updates.next().await {
        if let Update::Event(Event::Message(message)) = update
            && let Some(file) = MessageFile::all_of(&message).first()
        {
            return Ok(bob.save_in(file, folder).await?);
        }
    }
    anyhow::bail!("the server closed Bob's connection")
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let path = PathBuf::from(std::env::args_os().nth(1).context("give the path of a file")?);
    let saved = first_file("127.0.0.1:7400", &path, &std::env::temp_dir()).await?;
    println!("Bob saved {}", saved.display());
    Ok(())
}
