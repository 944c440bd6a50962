//! JSON in and errors out, in the same shape as on the WebSocket.

use std::time::Duration;

use axum::{
    Json,
    extract::{FromRequest, Request},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::de::DeserializeOwned;
use tidings_protocol::{Error, ErrorCode, admin, limits::FRAME_BYTES};

const BODY_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Failed(pub Error);

impl From<Error> for Failed {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Failed {
    fn into_response(self) -> Response {
        let status = match self.0.code {
            ErrorCode::BadRequest => StatusCode::BAD_REQUEST,
            ErrorCode::Unauthorized => StatusCode::UNAUTHORIZED,
            ErrorCode::Forbidden => StatusCode::FORBIDDEN,
            ErrorCode::NotFound => StatusCode::NOT_FOUND,
            ErrorCode::Conflict | ErrorCode::LimitReached => StatusCode::CONFLICT,
            ErrorCode::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorCode::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            ErrorCode::Unavailable | ErrorCode::Unknown => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, Json(self.0)).into_response()
    }
}

/// A request's body, which is a JSON object.
pub struct Fields<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Fields<T> {
    type Rejection = Failed;

    async fn from_request(request: Request, _: &S) -> Result<Self, Failed> {
        let body = tokio::time::timeout(
            BODY_TIMEOUT,
            axum::body::to_bytes(request.into_body(), FRAME_BYTES),
        )
        .await
        .map_err(|_| ErrorCode::BadRequest.because("the body did not arrive in time"))?
        .map_err(|_| {
            ErrorCode::TooLarge
                .because(format!("the body is cut short or over {FRAME_BYTES} bytes"))
        })?;
        let text = str::from_utf8(&body)
            .map_err(|_| ErrorCode::BadRequest.because("the body must be UTF-8"))?;
        Ok(Self(admin::parse(text)?))
    }
}
