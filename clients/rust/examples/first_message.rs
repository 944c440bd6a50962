//! Alice sends Bob a message. Start `tidings serve --demo` first.

use serde_json::json;
use tidings_client::{Config, Event, Update, protocol::admin::Token};

pub async fn first_message(server: &str) -> anyhow::Result<String> {
    let login = |user| -> anyhow::Result<Config> {
        let demo = ureq::post(format!("http://{server}/demo/token"));
        let token: Token = demo.send_json(json!({"user": user}))?.body_mut().read_json()?;
        Ok(Config::new(format!("ws://{server}/v1/ws"), token.token))
    };
    let (alice, _) = login("alice")?.connect().await?;
    alice.send("bob", &json!({"text": "Hello, Bob"})).await?;

    let (_, mut bob) = login("bob")?.connect().await?;
    while let Some(update) = bob.next().await {
        if let Update::Event(Event::Message(message)) = update {
            bob.close().await?;
            return Ok(format!("{} wrote {}", json!(message.from), json!(message.body)));
        }
    }
    anyhow::bail!("the server closed Bob's connection")
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    println!("{}", first_message("127.0.0.1:7400").await?);
    Ok(())
}
