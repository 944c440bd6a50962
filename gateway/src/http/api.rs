//! The backend API: any request, over HTTP.

use std::sync::{Arc, LazyLock, atomic::Ordering};

use axum::{
    Router,
    extract::State,
    http::{Uri, header},
    response::IntoResponse,
    routing::post,
};
use tidings_protocol::{ErrorCode, backend::HttpCall, describe};

use super::json::{Failed, Text};
use crate::{Gateway, dispatch};

const PREFIX: &str = "/v1/api/";
const JSON: [(header::HeaderName, &str); 1] = [(header::CONTENT_TYPE, "application/json")];

pub fn routes() -> Router<Arc<Gateway>> {
    Router::new().route(&format!("{PREFIX}{{type}}"), post(call))
}

pub async fn openapi() -> impl IntoResponse {
    static DOCUMENT: LazyLock<String> = LazyLock::new(|| describe::openapi().to_string());
    (JSON, DOCUMENT.as_str())
}

async fn call(
    State(gateway): State<Arc<Gateway>>,
    uri: Uri,
    Text(body): Text,
) -> Result<impl IntoResponse, Failed> {
    let answer = async {
        if !gateway.is_fed.load(Ordering::Relaxed) {
            return Err(ErrorCode::NotFound
                .because("only a node with the gateway role serves the backend API"));
        }
        // Or `?actor=alice` would act as the system.
        if uri.query().is_some() {
            return Err(ErrorCode::BadRequest.because("fields go in the body, not in the URL"));
        }
        let call = HttpCall::parse(uri.path().trim_start_matches(PREFIX), &body)?;
        dispatch::call(&gateway, call).await
    };
    let answer = answer.await;
    gateway.metrics.called(answer.as_ref().err());
    Ok((JSON, answer?))
}
