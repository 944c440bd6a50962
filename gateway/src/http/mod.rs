//! The two listeners.

mod admin;
mod api;
mod demo;
mod json;
mod listen;
mod web;

use std::sync::Arc;

pub use admin::Admin;
use axum::{
    Extension, Json, Router,
    body::Body,
    extract::{Request, State},
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tidings_edge::{AdmittedSocket, Edge, Tls};
use tidings_protocol::ErrorCode;
use tokio::net::TcpListener;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use self::{
    json::Failed,
    listen::{Listener, Place},
};
use crate::{Gateway, connection};

const ADMIN_SOCKETS: usize = 512;

/// With `demo`, anybody who can reach the listener can get a token for any name.
pub async fn serve_clients(gateway: Arc<Gateway>, listener: TcpListener, edge: Edge, demo: bool) {
    let edge = Arc::new(edge);
    // The details of a problem name hosts and paths, which are for the admin listener.
    let mut routes = probes(|problem| {
        problem.split_once(':').map(|(subject, _)| format!("{subject}: not working"))
    })
    .route("/v1/ws", get(upgrade).layer(Extension(edge.clone())));
    if demo {
        routes = demo::add_to(web::add_to(routes));
    }
    let (sockets, timeout) = (gateway.settings.max_sockets, gateway.settings.hello_timeout);
    let listener = Listener { tcp: listener, tls: edge.tls(), sockets, timeout };
    let routes = routes.layer(axum::middleware::map_response(close_unless_upgraded));
    listener.serve(routes.with_state(gateway), |peer| edge.admit_socket(peer)).await;
}

/// Or a peer with no token could keep its socket, and fill its buffer, by asking again and again.
async fn close_unless_upgraded(mut response: Response) -> Response {
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

/// `secure` is a second listener with the same routes, for callers on other machines.
pub async fn serve_admin(
    gateway: Arc<Gateway>,
    listener: TcpListener,
    secure: Option<(TcpListener, Tls)>,
    admin: Admin,
) {
    let routes = probes(|_| None).merge(admin::routes(admin));
    let serve = |tcp, tls| {
        Listener { tcp, tls, sockets: ADMIN_SOCKETS, timeout: gateway.settings.hello_timeout }
            .serve(routes.clone().with_state(gateway.clone()), |peer| {
                Some(AdmittedSocket::uncounted(peer))
            })
    };
    if let Some((listener, tls)) = secure {
        tokio::spawn(serve(listener, Some(tls)));
    }
    serve(listener, None).await;
}

/// `shorten` may put a problem in other words.
fn probes(shorten: fn(&str) -> Option<String>) -> Router<Arc<Gateway>> {
    let ready = move |State(gateway): State<Arc<Gateway>>| async move {
        let problems = gateway
            .obstacles()
            .into_iter()
            .map(|problem| shorten(&problem.what).unwrap_or(problem.what));
        let problems: Vec<_> = problems.collect();
        let status =
            if problems.is_empty() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
        (status, Json(json!({ "ready": problems.is_empty(), "problems": problems })))
    };
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .fallback(async || Failed(ErrorCode::NotFound.because("no such route")))
}

async fn upgrade(
    State(gateway): State<Arc<Gateway>>,
    Extension(edge): Extension<Arc<Edge>>,
    Extension(place): Extension<Arc<Place>>,
    mut request: Request,
) -> Response {
    let claims = match edge.admit_handshake(&place.arrival, request.headers()) {
        // Not the whole place, which would add to what an idle connection costs.
        Ok(seat) => (place.descriptor.clone(), seat),
        Err(error) => return Failed(error).into_response(),
    };
    let Ok(response) = create_response_with_body(&request, Body::empty) else {
        return Failed(
            ErrorCode::BadRequest.because("this route takes only a WebSocket handshake"),
        )
        .into_response();
    };
    let upgrade = hyper::upgrade::on(&mut request);
    gateway.sockets.clone().spawn(async move {
        if let Ok(upgraded) = upgrade.await {
            connection::run(gateway, Box::new(TokioIo::new(upgraded))).await;
        }
        drop(claims);
    });
    response
}
