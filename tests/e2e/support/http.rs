//! HTTP calls.

use std::net::SocketAddr;

use serde_json::Value;
use ureq::{Agent, http};

use super::TIMEOUT;

pub struct Response {
    pub status: u16,
    pub headers: http::HeaderMap,
    pub text: String,
    pub bytes: Vec<u8>,
}

impl std::fmt::Debug for Response {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {:?} {}", self.status, self.headers, self.text)
    }
}

impl Response {
    /// Empty if it is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// Asserts that this is a JSON error with this status, code and `field`. Pass `""` for no
    /// field.
    #[track_caller]
    pub fn assert_error(&self, status: u16, code: &str, field: &str) {
        let error = self.json();
        let blamed = error["field"].as_str().unwrap_or_default();
        assert_eq!(
            (self.status, error["code"].as_str(), blamed),
            (status, Some(code), field),
            "{error}"
        );
        assert!(error["message"].as_str().is_some_and(|message| !message.is_empty()), "{error}");
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

pub fn get(address: SocketAddr, path: &str, headers: &[(&str, &str)]) -> Response {
    call(http::Request::get(format!("http://{address}{path}")), headers, ())
}

pub fn post(address: SocketAddr, path: &str, headers: &[(&str, &str)], body: &str) -> Response {
    let request = http::Request::post(format!("http://{address}{path}"));
    call(request.header("Content-Type", "application/json"), headers, body)
}

pub fn request(
    address: SocketAddr,
    method: &str,
    path: &str,
    headers: &[(&str, &str)],
    body: &[u8],
) -> Response {
    let request = http::Request::builder().method(method).uri(format!("http://{address}{path}"));
    if ["PUT", "PATCH", "POST"].contains(&method) {
        call(request, headers, body)
    } else {
        call(request, headers, ())
    }
}

fn call(
    request: http::request::Builder,
    headers: &[(&str, &str)],
    body: impl ureq::AsSendBody,
) -> Response {
    let config = Agent::config_builder().http_status_as_error(false).proxy(None);
    let agent = config.timeout_global(Some(TIMEOUT)).build().new_agent();
    let request =
        headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
    let mut response = agent.run(request.body(body).unwrap()).unwrap();
    let bytes = response.body_mut().with_config().limit(u64::MAX).read_to_vec().unwrap();
    let text = str::from_utf8(&bytes).unwrap_or("(not text)").to_owned();
    Response {
        status: response.status().as_u16(),
        headers: response.headers().clone(),
        text,
        bytes,
    }
}
