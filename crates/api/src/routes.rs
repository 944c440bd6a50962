//! The backend API's HTTP routes. The admin listener serves them, and checks the API key.

use std::sync::{Arc, LazyLock};

use axum::{
    Extension, Router,
    extract::State,
    http::{Uri, header},
    response::IntoResponse,
    routing::post,
};
use prometheus_client::registry::Registry;
use tidings_http_server::{HttpError, TextBody};
use tidings_protocol::{ErrorCode, backend::HttpCall, describe};

use crate::{
    audit::{AuditEntry, Caller},
    backend::BackendApi,
    counters::Counters,
};

const PREFIX: &str = "/v1/api/";
const JSON: [(header::HeaderName, &str); 1] = [(header::CONTENT_TYPE, "application/json")];

/// Routes `POST /v1/api/{type}`. Each request must carry a [`Caller`] as an extension.
pub fn calls(backend: BackendApi, registry: &mut Registry) -> Router {
    let codes = ErrorCode::ALL.map(ErrorCode::as_str);
    let calls = Counters::new("code", codes.into_iter().chain(["ok"]));
    calls.register(registry, "api_calls", "Calls to the backend API, by `ok` or error code");
    Router::new()
        .route(&format!("{PREFIX}{{type}}"), post(call))
        .with_state((Arc::new(backend), calls))
}

pub async fn openapi() -> impl IntoResponse {
    static DOCUMENT: LazyLock<String> = LazyLock::new(|| describe::openapi().to_string());
    (JSON, DOCUMENT.as_str())
}

async fn call(
    State((backend, calls)): State<(Arc<BackendApi>, Counters)>,
    Extension(caller): Extension<Caller>,
    uri: Uri,
    TextBody(body): TextBody,
) -> Result<impl IntoResponse, HttpError> {
    let answer = async {
        // If the query were ignored, a call with `?actor=alice` would act as the system.
        if uri.query().is_some() {
            return Err(ErrorCode::BadRequest.because("fields go in the body, not in the URL"));
        }
        let r#type = uri.path().trim_start_matches(PREFIX);
        let call = HttpCall::parse(r#type, &body)?;
        let entry = AuditEntry::of_call(r#type, &call);
        let work = async move { backend.call(call).await };
        match entry {
            Some(entry) => caller.run_audited(entry, work).await,
            None => work.await,
        }
    };
    let answer = answer.await;
    calls.add(answer.as_ref().map_or_else(|error| error.code.as_str(), |_| "ok"), 1);
    Ok((JSON, answer?))
}
