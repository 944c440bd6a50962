//! An HTTP/2 client that does nothing but post, to show how much the stand-in service can take.

use std::sync::Arc;

use anyhow::{Result, ensure};
use bytes::Bytes;
use futures_util::future::try_join_all;
use h2::client::SendRequest;
use http::Request;
use tokio::{net::TcpStream, task::JoinSet};
use tokio_rustls::{
    TlsConnector,
    rustls::{ClientConfig, RootCertStore, crypto::aws_lc_rs},
};

use super::{
    credentials::{Credentials, origin},
    devices::Provider,
    service::Service,
};
use crate::wire::User;

/// With so many, CPU limits the rate, and the service's delay does not.
const IN_FLIGHT: usize = 10_000;
/// It is about as long as a notification with a preview.
const BODY: &[u8] = &[b' '; 400];

pub struct BareClient {
    connections: Vec<SendRequest<Bytes>>,
    origin: String,
    provider: Provider,
}

impl BareClient {
    /// Opens as many connections as `requests` can fill.
    pub async fn connect(
        service: &Service,
        credentials: &Credentials,
        provider: Provider,
        requests: usize,
    ) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add(credentials.certificate.der().clone())?;
        let mut tls = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        tls.alpn_protocols = vec![b"h2".into()];
        let tls = TlsConnector::from(Arc::new(tls));
        let count = requests.min(IN_FLIGHT).div_ceil(provider.streams() as usize);
        let opening = (0..count).map(async |_| {
            let socket = TcpStream::connect(service.address).await?;
            socket.set_nodelay(true)?;
            let socket = tls.connect(service.address.ip().into(), socket).await?;
            let (sender, connection) = h2::client::handshake(socket).await?;
            tokio::spawn(connection);
            anyhow::Ok(sender)
        });
        Ok(Self {
            connections: try_join_all(opening).await?,
            origin: origin(service.address),
            provider,
        })
    }

    /// Posts once for each entry of `users`, and waits for the answers.
    pub async fn notify(&self, users: &[User]) -> Result<()> {
        let streams = self.connections.len() * self.provider.streams() as usize;
        let mut posting = JoinSet::new();
        for (first, connection) in (0..streams).zip(self.connections.iter().cycle()) {
            let share = users.iter().skip(first).step_by(streams);
            let urls = share.map(|user| format!("{}/{}", self.origin, self.provider.token(*user)));
            posting.spawn(post_in_turn(connection.clone(), urls.collect()));
        }
        posting.join_all().await.into_iter().collect()
    }
}

async fn post_in_turn(mut connection: SendRequest<Bytes>, urls: Vec<String>) -> Result<()> {
    for url in urls {
        connection = connection.ready().await?;
        let (answer, mut body) = connection.send_request(Request::post(url).body(())?, false)?;
        body.send_data(BODY.into(), true)?;
        let mut answer = answer.await?;
        ensure!(answer.status().is_success(), "the service answered {}", answer.status());
        // An answer that is dropped before its end would reset the stream.
        while let Some(chunk) = answer.body_mut().data().await.transpose()? {
            answer.body_mut().flow_control().release_capacity(chunk.len())?;
        }
    }
    Ok(())
}
