//! Firebase Cloud Messaging, by its HTTP v1 API.

mod access_token;
mod account;
mod errors;
pub mod payload;

use std::sync::Arc;

use access_token::AccessToken;
pub use account::ServiceAccount;
use reqwest::{
    Url,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue},
};
use tidings_protocol::Error;
use tidings_schema::push::Address;

use crate::{
    Authorities, Outcome, Push, apps,
    transport::{Call, Protocol, Transport},
};

pub struct FcmProject {
    pub account: ServiceAccount,
    /// The account's `token_uri`, which the caller has found safe to call.
    pub token_url: Url,
    pub url: Url,
}

pub struct Fcm(Vec<Service>);

pub struct Service {
    pub name: Arc<str>,
    project_id: String,
    url: Url,
    access_token: AccessToken,
    transport: Transport,
}

impl Fcm {
    pub fn new(mut projects: Vec<FcmProject>, authorities: &Authorities) -> Self {
        projects.sort_by(|a, b| a.account.project_id().cmp(b.account.project_id()));
        let service = |FcmProject { account, token_url, mut url }| {
            let project_id = account.project_id().to_owned();
            let base = url.path().trim_end_matches('/');
            url.set_path(&format!("{base}/v1/projects/{project_id}/messages:send"));
            Service {
                name: format!("fcm {project_id}").into(),
                project_id,
                access_token: AccessToken::new(account, token_url, authorities),
                transport: Transport::new(Protocol::of(&url), authorities),
                url,
            }
        };
        Self(projects.into_iter().map(service).collect())
    }

    pub fn address(&self, token: &str, app: Option<&str>) -> Result<Address, Error> {
        let known: Vec<_> = self.0.iter().map(|one| one.project_id.as_str()).collect();
        let project = apps::choose(&known, app, "FCM credentials")?;
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::bad_field("token", "an FCM token is ASCII, without spaces"));
        }
        Ok(Address::Fcm { token: token.into(), project: project.into() })
    }

    pub fn service(&self, project: &str) -> Result<&Service, String> {
        let service = self.0.iter().find(|service| service.project_id == project);
        service.ok_or_else(|| format!("this server has no FCM credentials for {project}"))
    }

    pub fn summary(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|service| format!("FCM for {}", service.project_id))
    }
}

impl Service {
    pub async fn send(&self, token: &str, push: Push<'_>) -> Result<Outcome, Outcome> {
        let authorization = self.access_token.get(push.now_ms).await?;
        let headers = HeaderMap::from_iter([
            (AUTHORIZATION, authorization.clone()),
            (CONTENT_TYPE, HeaderValue::from_static("application/json")),
        ]);
        let call = Call { url: self.url.clone(), headers, body: payload::body(token, &push)? };
        let answer = self.transport.post(call, push.priority, push.now_ms).await?;
        let outcome = errors::outcome(&answer);
        if answer.status == 401 && matches!(outcome, Outcome::Down { .. }) {
            self.access_token.forget(&authorization);
        }
        Ok(outcome)
    }
}
