//! A client of the backend API, for acting as many users without connecting each.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::Agent;

/// So many calls may run at once, and each keeps its connection for the next.
pub const CALLS_AT_ONCE: usize = 256;
/// ureq's own buffers are 128 KiB each, which is much for so many connections.
const BUFFER_BYTES: usize = 16 * 1024;

#[derive(Clone)]
pub struct Backend {
    agent: Agent,
    pub url: String,
    pub authorization: String,
    pub time_limit: Duration,
}

impl Backend {
    pub fn new(admin_url: &str, api_key: &str, time_limit: Duration) -> Self {
        let config = Agent::config_builder()
            .proxy(None)
            .timeout_recv_response(Some(time_limit))
            .timeout_recv_body(Some(time_limit))
            .max_idle_connections(CALLS_AT_ONCE)
            .max_idle_connections_per_host(CALLS_AT_ONCE)
            .input_buffer_size(BUFFER_BYTES)
            .output_buffer_size(BUFFER_BYTES);
        Self {
            agent: config.build().into(),
            url: format!("{admin_url}/v1/api"),
            authorization: format!("Bearer {api_key}"),
            time_limit,
        }
    }

    /// Calls on another thread, so that the connections on this one keep running.
    pub async fn call<A>(&self, r#type: &'static str, fields: Value) -> Result<A>
    where
        A: DeserializeOwned + Send + 'static,
    {
        let backend = self.clone();
        tokio::task::spawn_blocking(move || backend.call_blocking(r#type, &fields)).await?
    }

    pub fn call_blocking<A: DeserializeOwned>(&self, r#type: &str, fields: &Value) -> Result<A> {
        let request = self.agent.post(format!("{}/{type}", self.url));
        let answer = request.header("authorization", &self.authorization).send_json(fields);
        Ok(answer.with_context(|| format!("{type} failed"))?.into_body().read_json()?)
    }
}
