//! HTTP calls.

use std::net::SocketAddr;

use serde_json::Value;
use ureq::{Agent, http};

use super::TIMEOUT;

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: http::HeaderMap,
    pub text: String,
}

impl Response {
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
    let text = response.body_mut().read_to_string().unwrap();
    Response { status: response.status().as_u16(), headers: response.headers().clone(), text }
}
