//! The marketplace's own server: what it asks of Tidings, and what Tidings asks of it.

use std::{net::SocketAddr, time::SystemTime};

use anyhow::{Result, ensure};
use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use serde_json::{Value, json};
use standardwebhooks::Webhook;
use tokio::sync::mpsc::UnboundedSender;

pub const API_KEY: &str = "the-api-key-of-the-marketplace-example";
const JWT_SECRET: &str = "the-token-secret-of-the-marketplace-example";
const WEBHOOK_SECRET: &str = "whsec_dGhlIG1hcmtldHBsYWNlIGV4YW1wbGUncyBzZWNyZXQ=";
/// With fewer digits in a row it is a price, not a phone number.
const PHONE_DIGITS: usize = 7;
const REACTIONS: [&str; 2] = ["👍", "👎"];

/// What the shop gives a user who has logged in.
pub fn token(user: &str) -> Result<String> {
    let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs();
    let claims = json!({"sub": user, "iat": now, "exp": now + 3600});
    let key = jsonwebtoken::EncodingKey::from_secret(JWT_SECRET.as_bytes())?;
    Ok(jsonwebtoken::encode(&Default::default(), &claims, &key)?)
}

/// The admin listener of Tidings.
pub struct Chat(pub SocketAddr);

impl Chat {
    pub async fn call(&self, r#type: &str, fields: Value) -> Result<Value> {
        let request = ureq::post(format!("http://{}/v1/api/{type}", self.0))
            .header("Authorization", format!("Bearer {API_KEY}"));
        let request = request.config().http_status_as_error(false).build();
        tokio::task::spawn_blocking(move || {
            let mut response = request.send_json(fields)?;
            let answer: Value = response.body_mut().read_json()?;
            ensure!(response.status().is_success(), "{answer}");
            Ok(answer)
        })
        .await?
    }

    /// Finds the order's conversation, or makes it.
    pub async fn open(&self, order: &str, buyer: &str, seller: &str) -> Result<Value> {
        let group = json!({"external_id": order, "members": [buyer, seller], "managed": true});
        Ok(self.call("group.create", group).await?["conversation"].take())
    }

    pub async fn shipped(&self, conversation: &Value) -> Result<Value> {
        let body = json!({"text": "Your order has shipped"});
        self.call(
            "message.send",
            json!({"conversation": conversation, "key": "shipped", "body": body}),
        )
        .await
    }
}

/// `phones` stands for the push service.
pub fn routes(phones: UnboundedSender<String>) -> Router {
    Router::new().route("/screen", post(screen)).route("/webhook", post(notify)).with_state(phones)
}

/// A call that Tidings has signed.
fn verified(headers: &HeaderMap, body: &str) -> Result<Value, StatusCode> {
    let verifier = Webhook::new(WEBHOOK_SECRET).or(Err(StatusCode::INTERNAL_SERVER_ERROR))?;
    verifier.verify(body.as_bytes(), headers).or(Err(StatusCode::UNAUTHORIZED))?;
    serde_json::from_str(body).or(Err(StatusCode::BAD_REQUEST))
}

async fn screen(headers: HeaderMap, body: String) -> Result<Json<Value>, StatusCode> {
    let call = verified(&headers, &body)?;
    let (text, reaction) = (call["data"]["body"]["text"].as_str(), &call["data"]["reaction"]);
    Ok(Json(match text {
        // Rewritten in any case, so that no other field of the body gets through.
        Some(text) => json!({"action": "rewrite", "body": {"text": hide_phone_numbers(text)}}),
        None if REACTIONS.iter().any(|known| reaction == known) => json!({"action": "allow"}),
        None => json!({"action": "reject", "message": "only text and a thumb can be sent"}),
    }))
}

fn hide_phone_numbers(text: &str) -> String {
    let hide = |run: &str| match run.matches(char::is_numeric).count() {
        PHONE_DIGITS.. => run.replace(char::is_numeric, "*"),
        _ => run.to_owned(),
    };
    text.split_inclusive(char::is_alphabetic).map(hide).collect()
}

async fn notify(
    State(phones): State<UnboundedSender<String>>,
    headers: HeaderMap,
    body: String,
) -> Result<(), StatusCode> {
    let missed = verified(&headers, &body)?["data"].take();
    let (user, order, unread) = (&missed["user"], &missed["external_id"], &missed["unread"]);
    let push =
        format!("to {user}: {unread} unread in {order}: {}", missed["message"]["body"]["text"]);
    phones.send(push).or(Err(StatusCode::SERVICE_UNAVAILABLE))
}
