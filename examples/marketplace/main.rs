//! One order in a marketplace, from the first message to a closed account. See `docs/marketplace.md`.

pub mod shop;

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tidings_client::{Config, Event, Update, Updates, protocol::request::MessageReact};
use tokio::{net::TcpListener, sync::mpsc};

pub struct Addresses {
    pub clients: SocketAddr,
    pub admin: SocketAddr,
    pub shop: SocketAddr,
}

#[tokio::main]
async fn main() -> Result<()> {
    let [clients, admin, shop] = [7400, 7401, 7402].map(|port| ([127, 0, 0, 1], port).into());
    story(Addresses { clients, admin, shop }, |line| println!("{line}")).await
}

pub async fn story(at: Addresses, mut print: impl FnMut(String)) -> Result<()> {
    let (phones, mut pushes) = mpsc::unbounded_channel();
    tokio::spawn(
        axum::serve(TcpListener::bind(at.shop).await?, shop::routes(phones)).into_future(),
    );
    let chat = shop::Chat(at.admin);
    let login = async |user| {
        Ok::<_, anyhow::Error>(
            Config::new(format!("ws://{}/v1/ws", at.clients), shop::token(user)?).connect().await?,
        )
    };

    let order = chat.open("order-1042", "buyer", "seller").await.context("is Tidings running?")?;
    let (buyer, mut inbox) = login("buyer").await?;
    let question = json!({"text": "Can you ship today? Call me on 555 010 9999"});
    let sent = buyer.send_in(serde_json::from_value(order.clone())?, &question).await?;
    print(format!("screened: {}", next_text(&mut inbox).await?));
    let reaction = json!({"conversation": order, "seq": sent.seq, "reaction": "555 010 9999"});
    if let Err(refusal) = buyer.request(serde_json::from_value::<MessageReact>(reaction)?).await {
        print(format!("as a reaction: {refusal}"));
    }
    if let Err(refusal) = buyer.send("stranger", &json!({"text": "Hello"})).await {
        print(format!("to a stranger: {refusal}"));
    }

    // The seller is not connected.
    while let Some(push) = pushes.recv().await {
        if push.starts_with(r#"to "seller""#) {
            print(format!("push {push}"));
            break;
        }
    }
    chat.shipped(&order).await?;
    print(format!("from the shop: {}", next_text(&mut inbox).await?));

    let (_fraudster, mut updates) = login("fraudster").await?;
    chat.call("user.ban", json!({"user": "fraudster"})).await?;
    while let Some(update) = updates.next().await {
        if let Update::Closed(cause) = update {
            print(format!("the fraudster: {cause}"));
        }
    }

    let account = json!({"user": "buyer"});
    let export = chat.call("user.export", account.clone()).await?;
    print(format!("exported: {}", export["messages"][0]["body"]["text"]));
    chat.call("user.erase", account.clone()).await?;
    while chat.call("user.get", account.clone()).await?["erasing"] == true {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    let history = chat.call("message.list", json!({"conversation": order})).await?;
    let first = &history["messages"][0];
    print(format!("erased: from {}, body {}", first["from"], first["body"]));

    // So that the example can run again.
    chat.call("conversation.delete", json!({"conversation": order})).await?;
    chat.call("user.unban", json!({"user": "fraudster"})).await.map(drop)
}

async fn next_text(updates: &mut Updates) -> Result<Value> {
    while let Some(update) = updates.next().await {
        if let Update::Event(Event::Message(message)) = update {
            return Ok(json!(message.body)["text"].take());
        }
    }
    bail!("the server closed the connection")
}
