//! Accepts HTTP connections. axum's own loop would let a silent peer stay for ever.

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
    sync::{OwnedSemaphorePermit, Semaphore},
};

use super::json::Failed;

const HEADER_BYTES: usize = 32 * 1024;
const REST_AFTER_FAILURE: Duration = Duration::from_millis(200);

/// A socket's claims. Each request carries them, for a WebSocket to keep.
pub struct Place {
    pub arrival: AdmittedSocket,
    pub descriptor: Arc<OwnedSemaphorePermit>,
}

pub struct Listener {
    pub tcp: TcpListener,
    pub tls: Option<Tls>,
    /// Beyond this, peers wait in the kernel's queue, so they cannot use up the store's descriptors.
    pub sockets: usize,
    /// For the TLS handshake, and again for the head of each request.
    pub timeout: Duration,
}

impl Listener {
    /// A socket that `arrive` has no place for is closed unread.
    pub async fn serve(self, routes: Router, arrive: impl Fn(IpAddr) -> Option<AdmittedSocket>) {
        let descriptors = Arc::new(Semaphore::new(self.sockets.min(Semaphore::MAX_PERMITS)));
        while let Ok(descriptor) = descriptors.clone().acquire_owned().await {
            let (stream, peer) = match self.tcp.accept().await {
                Ok(accepted) => accepted,
                Err(cause) => {
                    tracing::warn!("cannot accept a connection: {cause}");
                    tokio::time::sleep(REST_AFTER_FAILURE).await;
                    continue;
                }
            };
            let Some(arrival) = arrive(peer.ip()) else { continue };
            // Writes are gathered already, so Nagle's algorithm would only add delay.
            drop(stream.set_nodelay(true));
            let visit = Visit {
                place: Arc::new(Place { arrival, descriptor: descriptor.into() }),
                routes: routes.clone(),
                timeout: self.timeout,
            };
            // Two kinds of task, so that a plain socket has no room for TLS in it.
            match &self.tls {
                Some(tls) => drop(tokio::spawn(visit.over_tls(stream, tls.clone()))),
                None => drop(tokio::spawn(visit.over(stream))),
            }
        }
    }
}

struct Visit {
    place: Arc<Place>,
    routes: Router,
    timeout: Duration,
}

impl Visit {
    fn over<S>(self, stream: S) -> impl Future<Output = hyper::Result<()>> + Send
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let (place, routes) = (self.place, TowerToHyperService::new(self.routes));
        let may_stay = !place.arrival.is_over_limit();
        let service = service_fn(move |mut request| {
            request.extensions_mut().insert(place.clone());
            routes.call(request)
        });
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.timeout)
            .max_buf_size(HEADER_BYTES)
            .keep_alive(may_stay)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades()
    }

    async fn over_tls(self, stream: TcpStream, tls: Tls) {
        let handshake = async {
            Ok(if speaks_plain_http(&stream).await? {
                Err(stream)
            } else {
                Ok(tls.accept(stream).await?)
            })
        };
        let outcome = tokio::time::timeout(self.timeout, handshake).await;
        match outcome.unwrap_or_else(|late| Err(io::Error::from(late))) {
            Ok(Ok(secured)) => drop(self.over(secured).await),
            Ok(Err(plain)) => {
                const ADVICE: &str = "this port speaks TLS: use wss:// or https://";
                tls.record_handshake_failure(&"the peer speaks plain HTTP");
                let advise = async || Failed(ErrorCode::BadRequest.because(ADVICE));
                drop(Self { routes: Router::new().fallback(advise), ..self }.over(plain).await);
            }
            Err(cause) => tls.record_handshake_failure(&cause),
        }
    }
}

/// A request begins with a letter, and no TLS record does.
async fn speaks_plain_http(stream: &TcpStream) -> io::Result<bool> {
    let mut first = [0];
    stream.peek(&mut first).await?;
    Ok(first[0].is_ascii_uppercase())
}
