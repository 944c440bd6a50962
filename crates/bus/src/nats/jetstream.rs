//! The few JetStream requests that the bus makes. Answers count only from a stream's leader, since a replica may be stale.

use async_nats::{
    HeaderMap, header,
    jetstream::{
        ErrorCode,
        message::StreamMessage,
        publish::PublishAck,
        response::Response,
        stream::{Config, Info, RawMessage},
    },
};
use bytes::Bytes;
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::json;

use super::connection::{Connection, RequestError};

impl RequestError {
    pub fn is(&self, code: ErrorCode) -> bool {
        matches!(self, Self::Api(error) if error.error_code() == code)
    }

    pub fn is_wrong_sequence(&self) -> bool {
        self.is(ErrorCode::STREAM_WRONG_LAST_SEQUENCE)
            || self.is(ErrorCode::STREAM_WRONG_LAST_SEQUENCE_CONSTANT)
    }
}

impl Connection {
    pub async fn create_stream(&self, config: &Config) -> Result<Info, RequestError> {
        self.ask("CREATE", &config.name, config).await
    }

    pub async fn delete_stream(&self, stream: &str) -> Result<(), RequestError> {
        let answer = self.request(format!("$JS.API.STREAM.DELETE.{stream}"), None, Bytes::new());
        parse::<IgnoredAny>(&answer.await?).map(drop)
    }

    /// The streams that take any of these subjects.
    pub async fn stream_names(&self, subjects: &str) -> Result<Vec<String>, RequestError> {
        #[derive(Deserialize)]
        struct Page {
            total: usize,
            streams: Option<Vec<String>>,
        }
        let mut names = Vec::new();
        loop {
            let request = json!({ "subject": subjects, "offset": names.len() }).to_string();
            let answer = self.request("$JS.API.STREAM.NAMES".into(), None, request.into()).await?;
            let Page { total, streams } = parse(&answer)?;
            let page = streams.unwrap_or_default();
            let is_last = page.is_empty() || names.len() + page.len() >= total;
            names.extend(page);
            if is_last {
                return Ok(names);
            }
        }
    }

    pub async fn stream_info(&self, stream: &str) -> Result<Info, RequestError> {
        let info: Info = self.ask("INFO", stream, &json!({})).await?;
        // Without a leader any replica answers, however far behind it is.
        let is_led = info.cluster.as_ref().is_none_or(|cluster| {
            cluster.replicas.is_empty()
                || cluster.leader.as_ref().is_some_and(|name| !name.is_empty())
        });
        if is_led { Ok(info) } else { Err(RequestError::NoLeader) }
    }

    pub async fn purge_below(&self, stream: &str, sequence: u64) -> Result<(), RequestError> {
        self.ask::<IgnoredAny>("PURGE", stream, &json!({ "seq": sequence })).await.map(drop)
    }

    /// The first entry from `sequence` on. Not a direct get, which a stale replica may answer.
    pub async fn entry_from(
        &self,
        stream: &str,
        sequence: u64,
    ) -> Result<Option<StreamMessage>, RequestError> {
        #[derive(Deserialize)]
        struct Found {
            message: RawMessage,
        }
        match self.ask("MSG.GET", stream, &json!({ "seq": sequence, "next_by_subj": ">" })).await {
            Ok(Found { message }) => message.try_into().map(Some).map_err(RequestError::unexpected),
            Err(fault) if fault.is(ErrorCode::NO_MESSAGE_FOUND) => Ok(None),
            Err(fault) => Err(fault),
        }
    }

    /// Returns the entry's sequence.
    pub async fn store(
        &self,
        subject: String,
        headers: Option<HeaderMap>,
        entry: Bytes,
    ) -> Result<u64, RequestError> {
        Ok(parse::<PublishAck>(&self.request(subject, headers, entry).await?)?.sequence)
    }

    /// Stores the entry only if `after` is the last sequence of the whole stream. It carries no id
    /// for deduplication, which would answer a retry with the sequence of another entry.
    pub async fn store_after(
        &self,
        subject: String,
        after: u64,
        entry: Bytes,
    ) -> Result<u64, RequestError> {
        let mut headers = HeaderMap::new();
        headers.insert(header::NATS_EXPECTED_LAST_SEQUENCE, after.to_string());
        match self.store(subject, Some(headers), entry).await? {
            sequence if after.checked_add(1) == Some(sequence) => Ok(sequence),
            other => {
                Err(RequestError::Unexpected(format!("the entry after {after} was put at {other}")))
            }
        }
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        verb: &str,
        stream: &str,
        request: &impl Serialize,
    ) -> Result<T, RequestError> {
        let request = serde_json::to_vec(request).map_err(RequestError::unexpected)?;
        parse(&self.request(format!("$JS.API.STREAM.{verb}.{stream}"), None, request.into()).await?)
    }
}

fn parse<T: DeserializeOwned>(answer: &[u8]) -> Result<T, RequestError> {
    match serde_json::from_slice(answer).map_err(RequestError::unexpected)? {
        Response::Ok(answer) => Ok(answer),
        Response::Err { error } => Err(RequestError::Api(error)),
    }
}
