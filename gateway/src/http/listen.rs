//! Accepts HTTP connections. axum's own loop would let a silent peer stay for ever.

use std::{sync::Arc, time::Duration};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, sync::Semaphore};

/// Those that have become WebSockets no longer count.
const HTTP_CONNECTIONS: usize = 8192;
const HEADER_BYTES: usize = 32 * 1024;
const REST_AFTER_FAILURE: Duration = Duration::from_millis(200);

pub async fn serve(listener: TcpListener, routes: Router, header_timeout: Duration) {
    let places = Arc::new(Semaphore::new(HTTP_CONNECTIONS));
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
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(header_timeout)
            .max_buf_size(HEADER_BYTES)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes.clone()))
            .with_upgrades();
        tokio::spawn(async move { drop((connection.await, place)) });
    }
}
