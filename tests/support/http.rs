//! HTTP calls.

use std::net::SocketAddr;

use serde_json::Value;
use ureq::{Agent, http};

use super::PATIENCE;

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub text: String,
}

impl Response {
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
    let agent = config.timeout_global(Some(PATIENCE)).build().new_agent();
    let request =
        headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
    let mut response = agent.run(request.body(body).unwrap()).unwrap();
    let text = response.body_mut().read_to_string().unwrap();
    Response { status: response.status().as_u16(), text }
}
