//! What the client listener adds to the routes of files: the limits per address, and CORS.

use std::sync::Arc;

use axum::{
    Extension,
    body::Body,
    extract::{Request, State},
    http::{Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use futures_util::StreamExt;
use tidings_edge::Edge;
use tidings_http_server::{HttpError, SocketInfo};

/// The edge has checked the origin. A URL is its own credential, so no cookie is involved.
const CORS: [(header::HeaderName, &str); 2] =
    [(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"), (header::ACCESS_CONTROL_EXPOSE_HEADERS, "*")];
const PREFLIGHT: [(header::HeaderName, &str); 3] = [
    (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, HEAD, PUT, PATCH, POST, DELETE"),
    (header::ACCESS_CONTROL_ALLOW_HEADERS, "*"),
    (header::ACCESS_CONTROL_MAX_AGE, "7200"),
];
const CLOSE: [(header::HeaderName, &str); 1] = [(header::CONNECTION, "close")];

/// Only a request with a valid URL keeps its connection, so that a page of thumbnails needs few.
pub async fn admit(
    State(edge): State<Arc<Edge>>,
    Extension(socket): Extension<Arc<SocketInfo>>,
    request: Request,
    next: Next,
) -> Response {
    let permit = match edge.admit_transfer(&socket.admitted, request.headers()) {
        Ok(permit) => permit,
        Err(error) => return (CLOSE, HttpError(error)).into_response(),
    };
    let is_options = request.method() == Method::OPTIONS;
    if is_options && request.headers().contains_key(header::ACCESS_CONTROL_REQUEST_METHOD) {
        return (StatusCode::NO_CONTENT, CORS, PREFLIGHT, CLOSE).into_response();
    }
    let is_download = request.method() == Method::GET;
    let mut response = next.run(request).await;
    let is_valid = !is_options && response.status().as_u16() < 400;
    if is_valid && is_download && permit.is_some() {
        // The address is counted until the body is sent.
        let hold = move |_: &_| _ = &permit;
        response = response.map(|body| Body::from_stream(body.into_data_stream().inspect(hold)));
    }
    (CORS, (!is_valid).then_some(CLOSE), response).into_response()
}
