//! Request bodies and error responses. An error has the same JSON shape as on the WebSocket.

use std::time::Duration;

use axum::{
    Json,
    extract::{FromRequest, Request},
    http::{Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::de::DeserializeOwned;
use tidings_protocol::{Error, ErrorCode, admin, limits::CALL_BYTES};

const BODY_TIMEOUT: Duration = Duration::from_secs(10);

pub struct HttpError(pub Error);

impl From<Error> for HttpError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for HttpError {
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
        let retry_after =
            self.0.retry_after_ms.map(|ms| [(header::RETRY_AFTER, ms.div_ceil(1000))]);
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (status, retry_after, challenge, Json(self.0)).into_response()
    }
}

pub async fn wrong_method(method: Method) -> Response {
    let error =
        ErrorCode::BadRequest.because(format!("this route does not take {:.16}", method.as_str()));
    (StatusCode::METHOD_NOT_ALLOWED, Json(error)).into_response()
}

/// A request's body as text, within the limits of size and time.
pub struct TextBody(pub String);

impl<S: Sync> FromRequest<S> for TextBody {
    type Rejection = HttpError;

    async fn from_request(request: Request, _: &S) -> Result<Self, HttpError> {
        Self::within(request, CALL_BYTES).await
    }
}

impl TextBody {
    pub async fn within(request: Request, bytes: usize) -> Result<Self, HttpError> {
        let body =
            tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(request.into_body(), bytes))
                .await
                .map_err(|_| ErrorCode::BadRequest.because("the body did not arrive in time"))?
                .map_err(|_| {
                    ErrorCode::TooLarge
                        .because(format!("the body is cut short or over {bytes} bytes"))
                })?;
        let text = str::from_utf8(&body)
            .map_err(|_| ErrorCode::BadRequest.because("the body must be UTF-8"))?;
        // Tools on Windows begin a file with a byte order mark.
        Ok(Self(text.trim_start_matches('\u{feff}').to_owned()))
    }
}

/// A request's body, which is a JSON object.
pub struct JsonBody<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for JsonBody<T> {
    type Rejection = HttpError;

    async fn from_request(request: Request, state: &S) -> Result<Self, HttpError> {
        Ok(Self(admin::parse(&TextBody::from_request(request, state).await?.0)?))
    }
}
