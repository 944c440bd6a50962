//! A socket from a chosen address, plain or TLS, that shows how its handshake was answered.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
};

use rustls::{ClientConnection, StreamOwned};
use serde_json::{Value, json};
use tokio::net::TcpSocket;
use tokio_tungstenite::tungstenite::{Message, WebSocket, protocol::Role};

use super::authority::Authority;
use crate::support::{TIMEOUT, app::finish, token};

const UPGRADE: &str = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
    Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==";

/// From 127.0.0.`host`.
pub fn dial(host: u8, server: SocketAddr) -> TcpStream {
    let stream = finish(async {
        let socket = TcpSocket::new_v4()?;
        socket.bind(([127, 0, 0, host], 0).into())?;
        socket.connect(server).await?.into_std()
    });
    let stream = stream.unwrap();
    stream.set_nonblocking(false).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    stream
}

/// Waits for the server to close the socket, which it must do without a word.
#[track_caller]
pub fn assert_closed(mut stream: TcpStream) {
    match stream.read(&mut [0]) {
        Ok(bytes) => assert_eq!(bytes, 0),
        Err(cause) => assert_eq!(cause.kind(), io::ErrorKind::ConnectionReset),
    }
}

trait Wire: Read + Write {}
impl<T: Read + Write> Wire for T {}

pub struct Visitor {
    wire: Box<dyn Wire>,
    /// The server's, over TLS.
    pub certificate: Vec<u8>,
}

impl Visitor {
    pub fn plain(host: u8, server: SocketAddr) -> Self {
        Self { wire: Box::new(dial(host, server)), certificate: Vec::new() }
    }

    pub fn secure(host: u8, server: SocketAddr, authority: &Authority) -> io::Result<Self> {
        let mut stream = dial(host, server);
        let mut tls = ClientConnection::new(authority.client().into(), server.ip().into()).unwrap();
        while tls.is_handshaking() {
            tls.complete_io(&mut stream)?;
        }
        let certificate = tls.peer_certificates().unwrap()[0].to_vec();
        Ok(Self { wire: Box::new(StreamOwned::new(tls, stream)), certificate })
    }

    pub fn upgrade(self, headers: &[&str]) -> Answer {
        self.get("/v1/ws", &[&[UPGRADE], headers].concat())
    }

    pub fn get(mut self, path: &str, headers: &[&str]) -> Answer {
        let headers: String = headers.iter().flat_map(|line| [line, "\r\n"]).collect();
        let request = format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n");
        self.wire.write_all(request.as_bytes()).unwrap();
        let mut reader = BufReader::new(&mut self.wire);
        let head: Vec<_> = (reader.by_ref().lines().map(Result::unwrap))
            .take_while(|line| !line.is_empty())
            .map(|line| line.to_lowercase())
            .collect();
        let number = |name| head.iter().find_map(|line| line.strip_prefix(name)?.parse().ok());
        let mut body = vec![0; number("content-length: ").unwrap_or(0) as usize];
        reader.read_exact(&mut body).unwrap();
        Answer {
            status: head[0].split(' ').nth(1).unwrap().parse().unwrap(),
            retry_after: number("retry-after: "),
            body: serde_json::from_slice(&body).unwrap_or_default(),
            socket: WebSocket::from_raw_socket(self.wire, Role::Client, None),
        }
    }
}

/// Keeps the socket open.
pub struct Answer {
    pub status: u16,
    pub retry_after: Option<u64>,
    pub body: Value,
    socket: WebSocket<Box<dyn Wire>>,
}

impl Answer {
    #[track_caller]
    pub fn admitted(self) -> Self {
        assert_eq!(self.status, 101, "{}", self.body);
        self
    }

    /// Returns the seconds to wait.
    #[track_caller]
    pub fn assert_limited(&self, why: &str) -> u64 {
        assert_eq!((self.status, &self.body["code"]), (429, &json!("rate_limited")));
        assert!(self.body["message"].as_str().unwrap().contains(why), "{}", self.body);
        let seconds = self.body["retry_after_ms"].as_u64().unwrap().div_ceil(1000);
        assert_eq!(self.retry_after, Some(seconds));
        seconds
    }

    #[track_caller]
    pub fn login(self, user: &str) -> Self {
        let mut this = self.admitted();
        this.write(json!({"type": "hello", "token": token(user)}));
        this.next("synced").unwrap();
        this
    }

    pub fn write(&mut self, frame: Value) {
        self.socket.send(Message::text(frame.to_string())).unwrap();
    }

    /// The next frame of this type, or the close code: 1006 if no close frame came.
    pub fn next(&mut self, r#type: &str) -> Result<Value, u16> {
        loop {
            match self.socket.read().map_err(|_| 1006_u16)? {
                Message::Text(text) => {
                    let frame: Value = serde_json::from_str(&text).unwrap();
                    if frame["type"] == r#type {
                        return Ok(frame);
                    }
                }
                Message::Close(frame) => return Err(frame.unwrap().code.into()),
                _ => {}
            }
        }
    }

    /// A message can be sent.
    #[track_caller]
    pub fn assert_works(&mut self) {
        self.write(json!({"type": "message.send", "ref": 1, "to": "nobody", "body": "alive"}));
        assert!(self.next("ok").unwrap()["seq"].is_u64());
    }
}
