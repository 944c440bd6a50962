//! Accepts HTTP connections. It replaces axum's accept loop, which never times out a silent peer.

use std::{io, net::IpAddr, sync::Arc, time::Duration};

use axum::Router;
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tidings_edge::{AdmittedSocket, Tls};
use tidings_protocol::ErrorCode;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::{Notify, OwnedSemaphorePermit, Semaphore},
};

use crate::json::HttpError;

const HEADER_BYTES: usize = 32 * 1024;
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(200);

/// A socket's peer and permits. Each request carries them as an extension, so that a WebSocket
/// can keep the permits after its upgrade.
pub struct SocketInfo {
    pub admitted: AdmittedSocket,
    pub descriptor: Arc<OwnedSemaphorePermit>,
    /// Closes the socket, for a response whose reader has stalled.
    pub hang_up: Notify,
}

pub struct Listener {
    pub tcp: TcpListener,
    pub tls: Option<Tls>,
    /// The most open sockets. Further peers wait in the kernel's queue, so that they cannot use up
    /// the file descriptors that the store needs.
    pub sockets: usize,
    /// Applies to the TLS handshake, and again to the headers of each request.
    pub timeout: Duration,
}

impl Listener {
    /// If `admit` returns `None` for a peer, its socket is closed unread.
    pub async fn serve(self, routes: Router, admit: impl Fn(IpAddr) -> Option<AdmittedSocket>) {
        let descriptors = Arc::new(Semaphore::new(self.sockets.min(Semaphore::MAX_PERMITS)));
        while let Ok(descriptor) = descriptors.clone().acquire_owned().await {
            let (stream, peer) = match self.tcp.accept().await {
                Ok(accepted) => accepted,
                Err(cause) => {
                    tracing::warn!("cannot accept a connection: {cause}");
                    tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                    continue;
                }
            };
            let Some(admitted) = admit(peer.ip()) else { continue };
            // Writes are batched already, so Nagle's algorithm would only add delay.
            drop(stream.set_nodelay(true));
            let connection = HttpConnection {
                socket: Arc::new(SocketInfo {
                    admitted,
                    descriptor: descriptor.into(),
                    hang_up: Notify::new(),
                }),
                routes: routes.clone(),
                timeout: self.timeout,
            };
            // Separate futures keep the TLS state out of the task of a plain socket.
            match &self.tls {
                Some(tls) => drop(tokio::spawn(connection.serve_tls(stream, tls.clone()))),
                None => drop(tokio::spawn(connection.serve(stream))),
            }
        }
    }
}

struct HttpConnection {
    socket: Arc<SocketInfo>,
    routes: Router,
    timeout: Duration,
}

impl HttpConnection {
    async fn serve<S>(self, stream: S)
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let (socket, routes) = (self.socket, TowerToHyperService::new(self.routes));
        let keep_alive = !socket.admitted.is_over_limit();
        let service = service_fn(|mut request| {
            request.extensions_mut().insert(socket.clone());
            routes.call(request)
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.timeout)
            .max_buf_size(HEADER_BYTES)
            .keep_alive(keep_alive)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades();
        tokio::select! {
            _ = connection => {}
            () = socket.hang_up.notified() => {}
        }
    }

    async fn serve_tls(self, stream: TcpStream, tls: Tls) {
        let handshake = async {
            Ok(if speaks_plain_http(&stream).await? {
                Err(stream)
            } else {
                Ok(tls.accept(stream).await?)
            })
        };
        let outcome = tokio::time::timeout(self.timeout, handshake).await;
        match outcome.unwrap_or_else(|late| Err(io::Error::from(late))) {
            Ok(Ok(secured)) => self.serve(secured).await,
            Ok(Err(plain)) => {
                const ADVICE: &str = "this port speaks TLS: use wss:// or https://";
                tls.record_handshake_failure(&"the peer speaks plain HTTP");
                let advise = async || HttpError(ErrorCode::BadRequest.because(ADVICE));
                Self { routes: Router::new().fallback(advise), ..self }.serve(plain).await;
            }
            Err(cause) => tls.record_handshake_failure(&cause),
        }
    }
}

/// An HTTP request begins with a letter, and no TLS record does.
async fn speaks_plain_http(stream: &TcpStream) -> io::Result<bool> {
    let mut first = [0];
    stream.peek(&mut first).await?;
    Ok(first[0].is_ascii_uppercase())
}
