//! The routes that load balancers and service managers poll.

use axum::{Json, Router, http::StatusCode, routing::get};
use serde_json::json;
use tidings_protocol::ErrorCode;

use crate::json::HttpError;

/// Routes `/healthz` and `/readyz`, and answers unknown paths with 404. The node is ready while
/// `problems` returns none.
pub fn probes(problems: impl Fn() -> Vec<String> + Clone + Send + Sync + 'static) -> Router {
    let ready = move || async move {
        let problems = problems();
        let status =
            if problems.is_empty() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
        (status, Json(json!({ "ready": problems.is_empty(), "problems": problems })))
    };
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .fallback(async || HttpError(ErrorCode::NotFound.because("no such route")))
}
