//! The two listeners.

mod admin;
mod api;
mod demo;
mod json;
mod listen;

use std::sync::Arc;

pub use admin::Admin;
use axum::{
    Json, Router,
    body::Body,
    extract::{Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::get,
};
use serde_json::json;
use tidings_protocol::ErrorCode;
use tokio::net::TcpListener;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use self::json::Failed;
use crate::{Edge, Gateway, connection};

const ADMIN_SOCKETS: usize = 512;

/// With `demo`, anybody who can reach the listener can get a token for any name.
pub async fn serve_clients(gateway: Arc<Gateway>, listener: TcpListener, _edge: Edge, demo: bool) {
    // The details of a problem name hosts and paths, which are for the admin listener.
    let mut routes = probes(|problem| {
        problem.split_once(':').map(|(subject, _)| format!("{subject}: not working"))
    })
    .route("/v1/ws", get(upgrade));
    if demo {
        routes = demo::add_to(routes);
    }
    listen::serve(
        listener,
        routes.with_state(gateway.clone()),
        gateway.settings.max_sockets,
        gateway.settings.hello_timeout,
    )
    .await;
}

pub async fn serve_admin(gateway: Arc<Gateway>, listener: TcpListener, admin: Admin) {
    let routes = probes(|_| None).merge(admin::routes(admin));
    listen::serve(
        listener,
        routes.with_state(gateway.clone()),
        ADMIN_SOCKETS,
        gateway.settings.hello_timeout,
    )
    .await;
}

/// `shorten` may put a problem in other words.
fn probes(shorten: fn(&str) -> Option<String>) -> Router<Arc<Gateway>> {
    let ready = move |State(gateway): State<Arc<Gateway>>| async move {
        let health = gateway.health();
        let problems: Vec<_> = health
            .problems
            .into_iter()
            .map(|problem| shorten(&problem).unwrap_or(problem))
            .collect();
        let status = if health.ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
        (status, Json(json!({ "ready": health.ready, "problems": problems })))
    };
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .fallback(async || Failed(ErrorCode::NotFound.because("no such route")))
}

async fn upgrade(State(gateway): State<Arc<Gateway>>, mut request: Request) -> Response {
    let Ok(response) = create_response_with_body(&request, Body::empty) else {
        return Failed(
            ErrorCode::BadRequest.because("this route takes only a WebSocket handshake"),
        )
        .into_response();
    };
    let place = request.extensions_mut().remove::<listen::Place>();
    let upgrade = hyper::upgrade::on(&mut request);
    gateway.sockets.clone().spawn(async move {
        if let Ok(upgraded) = upgrade.await {
            connection::run(gateway, upgraded).await;
        }
        drop(place);
    });
    response
}
