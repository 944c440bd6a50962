//! A stand-in for a push service. It speaks TLS and HTTP/2, and checks nothing but whose token it is.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    thread,
    time::Duration,
};

use anyhow::Result;
use bytes::Bytes;
use h2::{RecvStream, server::SendResponse};
use http::{Request, Response, StatusCode};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::oneshot,
    time::sleep,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivatePkcs8KeyDer},
};

use super::{
    arrivals::Arrivals,
    credentials::{Credentials, TOKEN_PATH},
    devices::{Provider, owner_in},
};

/// It is so large that only the number of streams holds a client back.
const WINDOW_BYTES: u32 = 16 << 20;
const ACCESS_TOKEN: &str = r#"{"access_token":"bench","expires_in":3600,"token_type":"Bearer"}"#;

/// Dropping it ends its thread.
pub struct Service {
    pub address: SocketAddr,
    pub arrivals: Arrivals,
    _running: oneshot::Sender<()>,
}

struct Handler {
    tls: TlsAcceptor,
    provider: Provider,
    delay: Duration,
    arrivals: Arrivals,
}

impl Service {
    /// It has a thread of its own, so that it keeps answering while the generator blocks.
    pub fn start(credentials: &Credentials, provider: Provider, delay: Duration) -> Result<Self> {
        let key = PrivatePkcs8KeyDer::from(credentials.tls_key.serialize_der());
        let mut tls = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![credentials.certificate.der().clone()], key.into())?;
        tls.alpn_protocols = vec![b"h2".into()];
        let (tls, arrivals) = (Arc::new(tls).into(), Arrivals::default());
        let handler = Arc::new(Handler { tls, provider, delay, arrivals: arrivals.clone() });

        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let (address, (running, dropped)) = (listener.local_addr()?, oneshot::channel());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        thread::spawn(move || {
            runtime.spawn(handler.listen(listener));
            runtime.block_on(dropped)
        });
        Ok(Self { address, arrivals, _running: running })
    }
}

/// An error here ends only its own task. The run then fails for the notification that it lacks.
impl Handler {
    async fn listen(self: Arc<Self>, listener: std::net::TcpListener) -> Result<()> {
        let listener = TcpListener::from_std(listener)?;
        loop {
            tokio::spawn(self.clone().serve(listener.accept().await?.0));
        }
    }

    async fn serve(self: Arc<Self>, socket: TcpStream) -> Result<()> {
        socket.set_nodelay(true)?;
        let socket = self.tls.accept(socket).await?;
        let mut connection = h2::server::Builder::new()
            .max_concurrent_streams(self.provider.streams())
            .initial_connection_window_size(WINDOW_BYTES)
            .handshake(socket)
            .await?;
        while let Some((request, reply)) = connection.accept().await.transpose()? {
            tokio::spawn(self.clone().answer(request, reply));
        }
        Ok(())
    }

    async fn answer(
        self: Arc<Self>,
        mut request: Request<RecvStream>,
        mut reply: SendResponse<Bytes>,
    ) -> Result<()> {
        let mut body = Vec::new();
        while let Some(chunk) = request.body_mut().data().await.transpose()? {
            request.body_mut().flow_control().release_capacity(chunk.len())?;
            body.extend_from_slice(&chunk);
        }
        let (status, text) = self.receive(request.uri().path(), &body);
        sleep(self.delay).await;
        let head = Response::builder().status(status).body(())?;
        let mut stream = reply.send_response(head, text.is_empty())?;
        if !text.is_empty() {
            stream.send_data(text.into(), true)?;
        }
        Ok(())
    }

    fn receive(&self, path: &str, body: &[u8]) -> (StatusCode, &'static str) {
        if path == TOKEN_PATH {
            return (StatusCode::OK, ACCESS_TOKEN);
        }
        let Some(user) = owner_in(path.as_bytes()).or_else(|| owner_in(body)) else {
            return (StatusCode::BAD_REQUEST, "");
        };
        self.arrivals.record(user);
        match self.provider {
            Provider::Apns => (StatusCode::OK, ""),
            Provider::Fcm => (StatusCode::OK, r#"{"name":"projects/bench/messages/1"}"#),
            Provider::Webpush => (StatusCode::CREATED, ""),
        }
    }
}
