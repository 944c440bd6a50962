//! The admin listener: probes, metrics, files, and the routes that need an API key.

use std::{sync::Arc, time::Duration};

use axum::{
    Extension, Router,
    extract::{Request, State},
    http::header,
    middleware::{self, Next},
    response::Response,
    routing::get,
};
use prometheus_client::{encoding::text::encode, registry::Registry};
use subtle::ConstantTimeEq;
use tidings_api::{audit::Caller, routes::openapi};
use tidings_edge::{AdmittedSocket, Tls};
use tidings_http_server::{HttpError, Listener, SocketInfo, probes, wrong_method};
use tidings_protocol::{ErrorCode, admin::OPERATOR_HEADER};
use tidings_reload::Live;
use tokio::net::TcpListener;

use crate::health::NodeHealth;

const MAX_SOCKETS: usize = 512;
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub struct AdminListener {
    pub tcp: TcpListener,
    /// A second listener with the same routes, for callers on other machines.
    pub secure: Option<(TcpListener, Tls)>,
    /// Applies to the TLS handshake and to the headers of each request.
    pub timeout: Duration,
    /// There may be several, so that a key can be replaced without downtime.
    pub api_keys: Live<Vec<String>>,
    pub registry: Registry,
    /// Their URLs are signed, so they need no API key.
    pub files: Router,
}

impl AdminListener {
    pub(crate) async fn serve(self, protected: Router, health: Arc<NodeHealth>) {
        let Self { tcp, secure, timeout, api_keys, registry, files } = self;
        let registry = Arc::new(registry);
        let metrics = move || async move {
            let mut text = String::new();
            // Encoding blocks, because it counts the open file descriptors one by one.
            let _: std::fmt::Result = tokio::task::block_in_place(|| encode(&mut text, &registry));
            ([(header::CONTENT_TYPE, OPEN_METRICS)], text)
        };
        let routes = protected
            .route_layer(middleware::from_fn_with_state(api_keys, authorize))
            .route("/metrics", get(metrics))
            .route("/v1/openapi.json", get(openapi))
            .method_not_allowed_fallback(wrong_method);
        let routes = probes(move || health.reasons_not_ready()).merge(routes).merge(files);
        let serve = |tcp, tls| {
            Listener { tcp, tls, sockets: MAX_SOCKETS, timeout }
                .serve(routes.clone(), |peer| Some(AdmittedSocket::uncounted(peer)))
        };
        if let Some((tcp, tls)) = secure {
            tokio::spawn(serve(tcp, Some(tls)));
        }
        serve(tcp, None).await;
    }
}

async fn authorize(
    State(api_keys): State<Live<Vec<String>>>,
    Extension(socket): Extension<Arc<SocketInfo>>,
    mut request: Request,
    next: Next,
) -> Result<Response, HttpError> {
    let headers = request.headers();
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let credentials = text(header::AUTHORIZATION.as_str()).and_then(|text| text.split_once(' '));
    let key = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).and_then(
        |(_, key)| {
            api_keys.get().iter().position(|own| key.trim().as_bytes().ct_eq(own.as_bytes()).into())
        },
    );
    let key = key.ok_or_else(|| {
        ErrorCode::Unauthorized.because(
            "this route needs `Authorization: Bearer <api key>` with one of the server's keys",
        )
    })?;
    let operator = text(OPERATOR_HEADER).map(|name| format!("{name:.64}"));
    request.extensions_mut().insert(Caller {
        address: socket.admitted.peer,
        key: key + 1,
        operator,
    });
    Ok(next.run(request).await)
}
