//! A JWKS on loopback that counts its fetches, and fails when told to.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use rustls::{
    ServerConfig, ServerConnection, StreamOwned, crypto::aws_lc_rs::default_provider,
    pki_types::PrivateKeyDer,
};
use serde_json::{Value, json};

use crate::support::Port;

/// In the URL, and so never to be seen in a log.
pub const URL_SECRET: &str = "the-secret-in-the-url";

#[derive(Default)]
struct State {
    /// `None` leaves callers waiting.
    answer: Option<String>,
    tls: Option<Arc<ServerConfig>>,
    fetches: usize,
    is_stopped: bool,
}

pub struct KeyServer {
    port: Port,
    state: Arc<Mutex<State>>,
}

impl KeyServer {
    /// Refuses connections until [`listen`](Self::listen).
    pub fn down() -> Self {
        Self { port: Port::reserve(), state: Arc::default() }
    }

    pub fn publishing(keys: &[Value]) -> Self {
        let server = Self::down();
        server.publish(keys);
        server.listen();
        server
    }

    pub fn listen(&self) {
        let (listener, state) = (TcpListener::bind(self.address()).unwrap(), self.state.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if state.lock().unwrap().is_stopped {
                    return;
                }
                let state = state.clone();
                thread::spawn(move || {
                    let tls = state.lock().unwrap().tls.clone();
                    match tls.map(|config| ServerConnection::new(config).unwrap()) {
                        Some(tls) => serve(StreamOwned::new(tls, stream), &state),
                        None => serve(stream, &state),
                    }
                });
            }
        });
    }

    /// Speaks TLS from now on, with a new certificate that it returns as PEM.
    pub fn new_certificate(&self) -> String {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivateKeyDer::try_from(made.signing_key.serialize_der()).unwrap();
        let config = ServerConfig::builder_with_provider(default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = config.with_single_cert(vec![made.cert.der().clone()], key).unwrap();
        self.state.lock().unwrap().tls = Some(config.into());
        made.cert.pem()
    }

    fn address(&self) -> SocketAddr {
        self.port.address
    }

    pub fn url(&self) -> String {
        let scheme = if self.state.lock().unwrap().tls.is_some() { "https" } else { "http" };
        format!("{scheme}://{}/{URL_SECRET}/keys?key={URL_SECRET}", self.address())
    }

    pub fn publish(&self, keys: &[Value]) {
        self.answer("200 OK", &json!({"keys": keys}).to_string());
    }

    /// Headers may follow the status.
    pub fn answer(&self, status: &str, body: &str) {
        let head =
            format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}", body.len());
        self.state.lock().unwrap().answer = Some(format!("{head}\r\n\r\n{body}"));
    }

    pub fn hang(&self) {
        self.state.lock().unwrap().answer = None;
    }

    pub fn fetches(&self) -> usize {
        self.state.lock().unwrap().fetches
    }
}

impl Drop for KeyServer {
    fn drop(&mut self) {
        self.state.lock().unwrap().is_stopped = true;
        let _ = TcpStream::connect(self.address());
    }
}

fn serve(mut stream: impl Read + Write, state: &Mutex<State>) -> io::Result<()> {
    for line in BufReader::new(&mut stream).lines() {
        if line?.is_empty() {
            break;
        }
    }
    let answer = {
        let mut state = state.lock().unwrap();
        state.fetches += 1;
        state.answer.clone()
    };
    stream.write_all(answer.unwrap_or_default().as_bytes())?;
    stream.flush()?;
    // Until the caller hangs up.
    io::copy(&mut stream, &mut io::sink()).map(drop)
}
