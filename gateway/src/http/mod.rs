//! The client listener: the WebSocket route, files, the probes, invite links, and the routes of `--demo`.

mod demo;
mod invite;
mod transfers;
mod web;

use std::sync::Arc;

use axum::{
    Extension, Router,
    body::Body,
    extract::{Request, State},
    http::{HeaderValue, StatusCode, header},
    middleware,
    response::{IntoResponse, Response},
    routing::get,
};
use hyper_util::rt::TokioIo;
use tidings_edge::Edge;
use tidings_http_server::{HttpError, Listener, SocketInfo, probes};
use tidings_protocol::ErrorCode;
use tidings_schema::invite::InviteUrl;
use tokio::net::TcpListener;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use crate::connection::{self, Services};

pub struct ClientListener {
    pub tcp: TcpListener,
    pub edge: Edge,
    /// If set, anybody who can reach the listener can get a token for any name.
    pub demo: bool,
    pub invite_url: Option<InviteUrl>,
    pub files: Router,
}

impl ClientListener {
    pub(crate) async fn serve(
        self,
        services: Arc<Services>,
        problems: impl Fn() -> Vec<String> + Clone + Send + Sync + 'static,
    ) {
        let edge = Arc::new(self.edge);
        let mut routes = probes(move || problems().into_iter().map(without_details).collect())
            .route("/v1/ws", get(upgrade).with_state((services.clone(), edge.clone())));
        if let Some(url) = self.invite_url {
            routes = routes.route("/i/{*code}", get(invite::redirect).with_state(url));
        }
        if self.demo {
            routes =
                demo::add_to(web::add_to(routes), services.logins.tokens.clone(), services.clock);
        }
        let (sockets, timeout) = (services.settings.max_sockets, services.settings.hello_timeout);
        let listener = Listener { tcp: self.tcp, tls: edge.tls(), sockets, timeout };
        let files =
            self.files.route_layer(middleware::from_fn_with_state(edge.clone(), transfers::admit));
        let routes = routes.layer(middleware::map_response(close_unless_upgraded)).merge(files);
        listener.serve(routes, |peer| edge.admit_socket(peer)).await;
    }
}

/// The details of a problem may name hosts and paths, which only the admin listener shows.
fn without_details(problem: String) -> String {
    problem.split_once(':').map(|(subject, _)| format!("{subject}: not working")).unwrap_or(problem)
}

/// Turns off keep-alive. Otherwise a peer with no token could hold its socket, and fill its buffer,
/// by repeating requests.
async fn close_unless_upgraded(mut response: Response) -> Response {
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

async fn upgrade(
    State((services, edge)): State<(Arc<Services>, Arc<Edge>)>,
    Extension(socket): Extension<Arc<SocketInfo>>,
    mut request: Request,
) -> Response {
    let permits = match edge.admit_handshake(&socket.admitted, request.headers()) {
        // Only the permits are kept, because all of `SocketInfo` would enlarge an idle connection.
        Ok(permit) => (socket.descriptor.clone(), permit),
        Err(error) => return HttpError(error).into_response(),
    };
    let Ok(response) = create_response_with_body(&request, Body::empty) else {
        return HttpError(
            ErrorCode::BadRequest.because("this route takes only a WebSocket handshake"),
        )
        .into_response();
    };
    let upgrade = hyper::upgrade::on(&mut request);
    services.connections.clone().spawn(async move {
        if let Ok(upgraded) = upgrade.await {
            connection::run(services, Box::new(TokioIo::new(upgraded))).await;
        }
        drop(permits);
    });
    response
}
