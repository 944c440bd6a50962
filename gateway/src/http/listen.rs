//! Accepts HTTP connections. axum's own loop would let a silent peer stay for ever.

use std::{sync::Arc, time::Duration};

use axum::Router;
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::TcpListener,
    sync::{OwnedSemaphorePermit, Semaphore},
};

const HEADER_BYTES: usize = 32 * 1024;
const REST_AFTER_FAILURE: Duration = Duration::from_millis(200);

/// A socket's claim to a file descriptor. Each request carries it, for a WebSocket to keep.
pub type Place = Arc<OwnedSemaphorePermit>;

/// Beyond `sockets`, peers wait in the kernel's queue, so they cannot use up the store's descriptors.
pub async fn serve(
    listener: TcpListener,
    routes: Router,
    sockets: usize,
    header_timeout: Duration,
) {
    let places = Arc::new(Semaphore::new(sockets.min(Semaphore::MAX_PERMITS)));
    while let Ok(place) = places.clone().acquire_owned().await {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(cause) => {
                tracing::warn!("cannot accept a connection: {cause}");
                tokio::time::sleep(REST_AFTER_FAILURE).await;
                continue;
            }
        };
        // Writes are gathered already, so Nagle's algorithm would only add delay.
        drop(stream.set_nodelay(true));
        let (place, routes) = (Place::new(place), TowerToHyperService::new(routes.clone()));
        let service = service_fn(move |mut request| {
            request.extensions_mut().insert(place.clone());
            routes.call(request)
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(header_timeout)
            .max_buf_size(HEADER_BYTES)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades();
        tokio::spawn(connection);
    }
}
