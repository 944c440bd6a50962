//! Web Push (RFC 8030), which browsers and UnifiedPush use.

mod encryption;
mod endpoints;
mod errors;
mod vapid;

use std::sync::Arc;

use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use endpoints::Hosts;
use reqwest::{
    Url,
    header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue},
};
use tidings_protocol::{
    ConversationId,
    limits::PUSH_TOKEN_BYTES,
    push::{Notification, PushSubscription},
};
use tidings_schema::push::Address;
pub use vapid::Vapid;

use crate::{
    Authorities, Outcome, Push, payload,
    transport::{Call, Transport},
};

/// This much becomes the 4,096 bytes that every service must take.
pub const PAYLOAD_BYTES: usize = 3993;

pub struct WebPush {
    services: Vec<Service>,
    contact: String,
}

pub struct Service {
    pub name: Arc<str>,
    hosts: Hosts,
    transport: Transport,
}

impl Service {
    pub fn is_listed(&self) -> bool {
        matches!(self.hosts, Hosts::Listed(_))
    }
}

impl WebPush {
    pub fn new(listed: &[Url], contact: String, authorities: &Authorities) -> Self {
        let service = |hosts: Hosts| Service {
            name: format!("webpush {hosts}").into(),
            transport: Transport::new(hosts.protocol(), authorities),
            hosts,
        };
        Self { services: endpoints::allowed(listed).map(service).collect(), contact }
    }

    pub fn address(&self, subscription: &PushSubscription) -> Result<Address, String> {
        let (_, mut url) = self.service(&subscription.endpoint)?;
        url.set_fragment(None);
        if url.as_str().len() > PUSH_TOKEN_BYTES {
            return Err(format!("an endpoint has at most {PUSH_TOKEN_BYTES} bytes"));
        }
        let public_key = decode(&subscription.keys.p256dh)
            .filter(|key| encryption::is_public_key(key))
            .ok_or("`keys.p256dh` must be an uncompressed point of P-256, in base64url")?;
        let auth_secret = decode(&subscription.keys.auth)
            .and_then(|secret| secret.try_into().ok())
            .ok_or("`keys.auth` must be 16 bytes, in base64url")?;
        Ok(Address::WebPush { endpoint: url.into(), public_key, auth_secret })
    }

    /// Also returns the parsed URL, so that what is called is what was checked.
    pub fn service(&self, endpoint: &str) -> Result<(&Service, Url), &'static str> {
        let url = Url::parse(endpoint).map_err(|_| "the endpoint is not a URL")?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("the endpoint must not hold a user or password");
        }
        match self.services.iter().find(|service| service.hosts.has(&url)) {
            Some(service) => Ok((service, url)),
            None => Err("the endpoint is not of a known push service, nor in --push-endpoints"),
        }
    }

    pub fn summary(&self) -> impl Iterator<Item = String> {
        let listed = self.services.iter().filter(|service| service.is_listed());
        listed.map(|service| format!("Web Push to {}", service.hosts))
    }

    pub async fn send(
        &self,
        endpoint: &str,
        public_key: &[u8],
        auth_secret: &[u8; 16],
        push: Push<'_>,
    ) -> Result<Outcome, Outcome> {
        let (service, url) = self.service(endpoint).map_err(Outcome::refused)?;
        let body = encryption::encrypt(plaintext(push.notification)?, public_key, auth_secret)
            .map_err(|_| Outcome::refused("the subscription's keys are unusable"))?;
        let headers = self.headers(&url, auth_secret, &push).map_err(Outcome::down)?;
        let may_be_made_up = service.hosts.may_be_made_up(&url);
        match service.transport.post(Call { url, headers, body }, push.priority, push.now_ms).await
        {
            Ok(answer) => Ok(errors::outcome(&answer)),
            // A user who makes up a host must not get its whole service taken for down.
            Err(failure) if failure.is_unreachable && may_be_made_up => {
                Err(Outcome::Throttled { reason: failure.reason, retry_after: None })
            }
            Err(failure) => Err(failure.into()),
        }
    }

    fn headers(&self, url: &Url, auth_secret: &[u8], push: &Push) -> Result<HeaderMap, String> {
        let audience = url.origin().ascii_serialization();
        let urgency = if payload::is_shown(push.notification) { "high" } else { "normal" };
        let mut headers = HeaderMap::with_capacity(8);
        headers
            .insert(AUTHORIZATION, push.vapid.authorization(audience, &self.contact, push.now_ms)?);
        headers.insert(CONTENT_ENCODING, HeaderValue::from_static("aes128gcm"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/octet-stream"));
        headers.insert("ttl", push.ttl_seconds().into());
        headers.insert("urgency", HeaderValue::from_static(urgency));
        if let Some(topic) = push.notification.conversation.and_then(|id| topic(id, auth_secret)) {
            headers.insert("topic", topic);
        }
        Ok(headers)
    }
}

pub fn plaintext(notification: &Notification) -> Result<Vec<u8>, Outcome> {
    payload::fit(notification, PAYLOAD_BYTES, payload::to_json)
}

/// The service sees the topic. Keyed by the device's secret, it does not show who shares a conversation.
fn topic(conversation: ConversationId, auth_secret: &[u8]) -> Option<HeaderValue> {
    let key = hmac::Key::new(hmac::HMAC_SHA256, auth_secret);
    let tag = hmac::sign(&key, &[b"topic", &conversation.0.as_bytes()[..]].concat());
    BASE64.encode(&tag.as_ref()[..24]).try_into().ok()
}

/// Some libraries pad the keys, or use the standard alphabet.
fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text.trim().trim_end_matches('=').replace('+', "-").replace('/', "_")).ok()
}
