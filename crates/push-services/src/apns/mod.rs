//! The Apple Push Notification service, with token authentication.

mod errors;
mod key;
pub mod payload;

use std::sync::Arc;

pub use key::ApnsKey;
use reqwest::{
    Url,
    header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue},
};
use tidings_protocol::Error;
use tidings_schema::push::Address;

use crate::{
    Authorities, Outcome, Push, apps,
    transport::{Call, Protocol, Transport},
};

/// One app in one of Apple's two environments.
pub struct ApnsApp {
    pub bundle_id: String,
    pub is_sandbox: bool,
    /// Apps with the same key share it, because Apple limits how often a key's token may change.
    pub key: Arc<ApnsKey>,
    pub url: Url,
}

pub struct Apns(Vec<Service>);

/// Each has its own connections, because Apple binds a connection to the first team that uses it.
pub struct Service {
    pub name: Arc<str>,
    app: ApnsApp,
    transport: Transport,
}

impl Apns {
    pub fn new(mut apps: Vec<ApnsApp>, authorities: &Authorities) -> Self {
        apps.sort_by_key(|app| (app.bundle_id.clone(), app.is_sandbox));
        let service = |app: ApnsApp| {
            let kind = if app.is_sandbox { "apns-sandbox" } else { "apns" };
            let protocol = match Protocol::of(&app.url) {
                Protocol::Plain => Protocol::Plain,
                Protocol::Negotiated | Protocol::Http2 => Protocol::Http2,
            };
            let name = format!("{kind} {}", app.bundle_id).into();
            Service { name, app, transport: Transport::new(protocol, authorities) }
        };
        Self(apps.into_iter().map(service).collect())
    }

    pub fn address(
        &self,
        token: &str,
        app: Option<&str>,
        is_sandbox: bool,
    ) -> Result<Address, Error> {
        let topic = apps::choose(&self.bundle_ids(), app, "APNs key")?;
        self.service(topic, is_sandbox).map_err(|cause| Error::bad_field("sandbox", cause))?;
        if !token.len().is_multiple_of(2) || !token.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Error::bad_field(
                "token",
                "an APNs token is the device token's bytes in hex",
            ));
        }
        Ok(Address::Apns { token: token.to_ascii_lowercase(), topic: topic.into(), is_sandbox })
    }

    pub fn service(&self, topic: &str, is_sandbox: bool) -> Result<&Service, String> {
        let serves = |app: &ApnsApp| app.bundle_id == topic && app.is_sandbox == is_sandbox;
        self.0.iter().find(|service| serves(&service.app)).ok_or_else(|| {
            let environment = if is_sandbox { "the sandbox" } else { "production" };
            format!("this server has no APNs key for {topic} in {environment}")
        })
    }

    pub fn summary(&self) -> impl Iterator<Item = String> {
        self.bundle_ids().into_iter().map(|id| match self.service(id, false) {
            Ok(_) => format!("APNs for {id}"),
            Err(_) => format!("APNs for {id} in the sandbox only"),
        })
    }

    fn bundle_ids(&self) -> Vec<&str> {
        let mut ids: Vec<_> = self.0.iter().map(|one| one.app.bundle_id.as_str()).collect();
        ids.dedup();
        ids
    }
}

impl Service {
    pub async fn send(&self, token: &str, push: Push<'_>) -> Result<Outcome, Outcome> {
        let ApnsApp { bundle_id, key, url, .. } = &self.app;
        let mut headers = HeaderMap::with_capacity(8);
        headers.insert(AUTHORIZATION, key.authorization(push.now_ms).map_err(Outcome::down)?);
        for (name, value) in payload::headers(&push).chain([("apns-topic", bundle_id.clone())]) {
            let value = HeaderValue::try_from(value);
            let value = value.map_err(|_| Outcome::refused(format!("{name} is invalid")))?;
            headers.insert(HeaderName::from_static(name), value);
        }
        let mut url = url.clone();
        url.set_path(&format!("{}/3/device/{token}", url.path().trim_end_matches('/')));
        let call = Call { url, headers, body: payload::body(push.notification)? };
        let answer = self.transport.post(call, push.priority, push.now_ms).await?;
        if errors::is_token_expired(&answer) {
            key.expire(push.now_ms);
        }
        Ok(errors::outcome(&answer))
    }
}
