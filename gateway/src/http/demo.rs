//! The route that hands a token to any name, and the guard that keeps other sites' pages from it.

use std::{net::IpAddr, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{Request, State},
    http::{HeaderValue, StatusCode, Uri, header, uri::Authority},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::post,
};
use tidings_auth::Tokens;
use tidings_http_server::{HttpError, JsonBody};
use tidings_idgen::Clock;
use tidings_protocol::{
    Error, ErrorCode,
    admin::{DemoLogin, Token},
};

const TOKEN_LIFE: Duration = Duration::from_secs(3600);

pub fn add_to(routes: Router, tokens: Arc<Tokens>, clock: Clock) -> Router {
    routes
        .route(
            "/demo/token",
            post(token).options(StatusCode::NO_CONTENT).with_state((tokens, clock)),
        )
        .layer(middleware::from_fn(guard))
}

async fn token(
    State((tokens, clock)): State<(Arc<Tokens>, Clock)>,
    JsonBody(login): JsonBody<DemoLogin>,
) -> Result<Json<Token>, HttpError> {
    tokens.check_user(&login.user).map_err(|why| Error::bad_field("user", why))?;
    let signed = tokens.sign(login.user, TOKEN_LIFE, clock.now_ms());
    Ok(Json(signed.map_err(|_| ErrorCode::Unavailable.because("cannot sign a token"))?))
}

/// The check of `Host` stops DNS rebinding, and the check of `Origin` stops pages of other sites.
/// Pages on this machine, such as a development server's, are let in.
async fn guard(request: Request, next: Next) -> Response {
    let hosts = request.headers().get_all(header::HOST);
    let is_local_host = |host: &HeaderValue| {
        Authority::try_from(host.as_bytes()).is_ok_and(|host| is_loopback(&host))
    };
    let is_local_origin = |origin: &HeaderValue| {
        Uri::try_from(origin.as_bytes())
            .is_ok_and(|uri| uri.scheme().is_some() && uri.authority().is_some_and(is_loopback))
    };
    if hosts.iter().next().is_none() || !hosts.iter().all(is_local_host) {
        return HttpError(
            ErrorCode::Forbidden
                .because("with --demo, the `Host` must be localhost or a loopback address"),
        )
        .into_response();
    }
    if !request.headers().get_all(header::ORIGIN).iter().all(is_local_origin) {
        return HttpError(
            ErrorCode::Forbidden.because("with --demo, the `Origin` must be on this machine"),
        )
        .into_response();
    }
    let origin = request.headers().get(header::ORIGIN).cloned();
    let mut response = next.run(request).await;
    if let Some(origin) = origin {
        response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        response
            .headers_mut()
            .insert(header::ACCESS_CONTROL_ALLOW_HEADERS, HeaderValue::from_static("content-type"));
    }
    response
}

fn is_loopback(authority: &Authority) -> bool {
    let host = authority.host();
    let is_address =
        host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback());
    !authority.as_str().contains('@') && (is_address || host.eq_ignore_ascii_case("localhost"))
}
