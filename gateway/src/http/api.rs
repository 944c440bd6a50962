//! The backend API: any request, over HTTP.

use std::sync::{Arc, LazyLock};

use axum::{
    Extension, Router,
    extract::State,
    http::{Uri, header},
    response::IntoResponse,
    routing::post,
};
use tidings_protocol::{ErrorCode, backend::HttpCall, describe};

use super::json::{Failed, Text};
use crate::{
    Gateway,
    admin::audit::{Caller, Deed},
    dispatch,
};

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
    Extension(caller): Extension<Caller>,
    uri: Uri,
    Text(body): Text,
) -> Result<impl IntoResponse, Failed> {
    let answer = async {
        // Or `?actor=alice` would act as the system.
        if uri.query().is_some() {
            return Err(ErrorCode::BadRequest.because("fields go in the body, not in the URL"));
        }
        let r#type = uri.path().trim_start_matches(PREFIX);
        let (call, gateway) = (HttpCall::parse(r#type, &body)?, gateway.clone());
        let deed = Deed::of_call(r#type, &call);
        let work = async move { dispatch::call(&gateway, call).await };
        match deed {
            Some(deed) => caller.perform(deed, work).await,
            None => work.await,
        }
    };
    let answer = answer.await;
    gateway.metrics.called(answer.as_ref().err());
    Ok((JSON, answer?))
}
