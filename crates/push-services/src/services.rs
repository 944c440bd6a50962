//! The services that the settings allow, and which of them serves an address.

use std::sync::Arc;

use reqwest::Url;
use tidings_protocol::{
    Error, limits::PUSH_TOKEN_BYTES, push::PushProvider, request::PushRegister,
};
use tidings_reload::Live;
use tidings_schema::push::Address;

use crate::{
    ApnsApp, Authorities, FcmProject, Outcome, Push, apns::Apns, fcm::Fcm, webpush::WebPush,
};

pub struct Settings {
    pub apns_apps: Vec<ApnsApp>,
    pub fcm_projects: Vec<FcmProject>,
    /// The origins that a subscription may have beside those of the browsers' own services.
    pub endpoints: Vec<Url>,
    /// Whom a Web Push service may contact about this server.
    pub contact: String,
    pub authorities: Authorities,
}

impl Settings {
    /// Apple refuses a contact whose domain is not a public one.
    pub const DEFAULT_CONTACT: &str = "mailto:push@example.com";
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            apns_apps: Vec::new(),
            fcm_projects: Vec::new(),
            endpoints: Vec::new(),
            contact: Self::DEFAULT_CONTACT.into(),
            authorities: Authorities::default(),
        }
    }
}

/// The credentials and connections of every service. A reload replaces them together.
pub struct Providers {
    apns: Apns,
    fcm: Fcm,
    web_push: WebPush,
}

impl Providers {
    /// Does no I/O and builds no HTTP client, so a system without authorities can still start.
    pub fn new(settings: Settings) -> Self {
        let Settings { apns_apps, fcm_projects, endpoints, contact, authorities } = settings;
        Self {
            apns: Apns::new(apns_apps, &authorities),
            fcm: Fcm::new(fcm_projects, &authorities),
            web_push: WebPush::new(&endpoints, contact, &authorities),
        }
    }
}

pub struct Services(Live<Providers>);

impl Services {
    pub fn new(settings: Settings) -> Self {
        Self(Providers::new(settings).into())
    }

    pub fn following(providers: Live<Providers>) -> Self {
        Self(providers)
    }

    /// Checks and normalizes a registration.
    pub fn address(&self, request: &PushRegister) -> Result<Address, Error> {
        let refuse = |is_given: bool, field: &str, provider: &str| match is_given {
            true => Err(Error::bad_field(field, format!("{provider} takes no `{field}`"))),
            false => Ok(()),
        };
        let (app, is_sandbox) = (request.app.as_deref(), request.sandbox == Some(true));
        let providers = self.0.get();
        match request.provider {
            PushProvider::Apns => {
                refuse(request.subscription.is_some(), "subscription", "APNs")?;
                providers.apns.address(token(request)?, app, is_sandbox)
            }
            PushProvider::Fcm => {
                refuse(request.subscription.is_some(), "subscription", "FCM")?;
                refuse(is_sandbox, "sandbox", "FCM")?;
                providers.fcm.address(token(request)?, app)
            }
            PushProvider::Webpush => {
                let missing = || Error::bad_field("subscription", "Web Push needs `subscription`");
                let subscription = request.subscription.as_ref().ok_or_else(missing)?;
                refuse(request.token.is_some(), "token", "Web Push")?;
                refuse(app.is_some(), "app", "Web Push")?;
                refuse(is_sandbox, "sandbox", "Web Push")?;
                let address = providers.web_push.address(subscription);
                address.map_err(|cause| Error::bad_field("subscription", cause))
            }
        }
    }

    /// The name of the service that serves an address, or why the settings no longer allow it.
    /// Users cannot add to the names, so they can label metrics.
    pub fn service_of(&self, address: &Address) -> Result<Arc<str>, String> {
        let providers = self.0.get();
        Ok(Arc::clone(match address {
            Address::Apns { topic, is_sandbox, .. } => {
                &providers.apns.service(topic, *is_sandbox)?.name
            }
            Address::Fcm { project, .. } => &providers.fcm.service(project)?.name,
            Address::WebPush { endpoint, .. } => &providers.web_push.service(endpoint)?.0.name,
        }))
    }

    /// Browsers end a subscription whose pushes show nothing.
    pub fn takes_silent(&self, address: &Address) -> bool {
        match address {
            Address::Apns { .. } | Address::Fcm { .. } => true,
            Address::WebPush { endpoint, .. } => self
                .0
                .get()
                .web_push
                .service(endpoint)
                .is_ok_and(|(service, _)| service.is_listed()),
        }
    }

    /// Lists what is configured, for the lines that the server prints at its start.
    pub fn summary(&self) -> Vec<String> {
        let Providers { apns, fcm, web_push } = &*self.0.get();
        apns.summary().chain(fcm.summary()).chain(web_push.summary()).collect()
    }

    /// Makes one attempt, after waiting its turn if the service has many calls in flight.
    pub async fn send(&self, push: Push<'_>) -> Outcome {
        self.attempt(push).await.unwrap_or_else(|outcome| outcome)
    }

    /// The error is the outcome of an attempt that got no answer.
    async fn attempt(&self, push: Push<'_>) -> Result<Outcome, Outcome> {
        let providers = self.0.get();
        match push.address {
            Address::Apns { token, topic, is_sandbox } => {
                let service =
                    providers.apns.service(topic, *is_sandbox).map_err(Outcome::refused)?;
                service.send(token, push).await
            }
            Address::Fcm { token, project } => {
                providers.fcm.service(project).map_err(Outcome::refused)?.send(token, push).await
            }
            Address::WebPush { endpoint, public_key, auth_secret } => {
                providers.web_push.send(endpoint, public_key, auth_secret, push).await
            }
        }
    }
}

fn token(request: &PushRegister) -> Result<&str, Error> {
    match request.token.as_deref().map(str::trim) {
        None | Some("") => Err(Error::bad_field("token", "APNs and FCM need `token`")),
        Some(token) if token.len() > PUSH_TOKEN_BYTES => {
            Err(Error::bad_field("token", format!("a token has at most {PUSH_TOKEN_BYTES} bytes")))
        }
        Some(token) => Ok(token),
    }
}
