//! Logs in with a credentials file, which is read again for each new connection.

use std::{path::Path, sync::Arc};

use async_nats::{Auth, AuthError, ConnectOptions};
use nkeys::KeyPair;
use parking_lot::Mutex;

use super::NatsError;

/// A user's JWT, and the key that proves it.
pub struct NatsCreds {
    jwt: String,
    key: KeyPair,
}

impl NatsCreds {
    pub fn parse(file: &[u8]) -> Result<Self, String> {
        let text = tidings_reload::text(file)?;
        let lines: Vec<_> = text.lines().collect();
        let block = |label: &str| {
            let is_whole = |block: &&[&str]| block[0].contains(label) && block[2].contains(label);
            lines.windows(3).find(is_whole).map(|block| block[1])
        };
        let key = block("NKEY SEED---").and_then(|seed| KeyPair::from_seed(seed).ok());
        let (jwt, key) = block("USER JWT---").zip(key).ok_or("it holds no valid JWT and seed")?;
        Ok(Self { jwt: jwt.into(), key })
    }

    async fn read(path: &Path) -> Result<Self, String> {
        let file = tokio::fs::read(path).await;
        let file = file.map_err(|cause| format!("cannot read --nats-creds {path:?}: {cause}"))?;
        Self::parse(&file).map_err(|cause| format!("--nats-creds {path:?}: {cause}"))
    }

    fn answer(&self, nonce: &[u8]) -> Result<Auth, AuthError> {
        let mut auth = Auth::new();
        auth.jwt = Some(self.jwt.clone());
        auth.signature = Some(self.key.sign(nonce).map_err(AuthError::new)?);
        Ok(auth)
    }
}

/// While the file is unusable, connections use the last good credentials.
pub(super) async fn follow(path: &Path) -> Result<ConnectOptions, NatsError> {
    let first = NatsCreds::read(path).await.map_err(NatsError::Options)?;
    let shared = Arc::new((path.to_owned(), Mutex::new(first)));
    Ok(ConnectOptions::with_auth_callback(move |nonce| {
        let shared = shared.clone();
        async move {
            let (path, last_good) = &*shared;
            if let Ok(creds) = NatsCreds::read(path).await {
                *last_good.lock() = creds;
            }
            last_good.lock().answer(&nonce)
        }
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;
    use tokio::{
        io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
        net::{TcpListener, TcpStream},
    };

    use super::*;

    fn file(jwt: &str) -> String {
        let seed = KeyPair::new_user().seed().unwrap();
        format!(
            "-----BEGIN NATS USER JWT-----\n{jwt}\n------END NATS USER JWT------\n\nKeep it safe.\n\n\
             -----BEGIN USER NKEY SEED-----\n{seed}\n------END USER NKEY SEED------\n"
        )
    }

    /// Lets one client in, and returns its `CONNECT`.
    async fn accept(listener: &TcpListener) -> (Value, BufReader<TcpStream>) {
        let mut stream = BufReader::new(listener.accept().await.unwrap().0);
        stream.write_all(b"INFO {\"nonce\":\"abc\",\"max_payload\":1024}\r\n").await.unwrap();
        let mut line = String::new();
        stream.read_line(&mut line).await.unwrap();
        stream.read_line(&mut String::new()).await.unwrap();
        stream.write_all(b"PONG\r\n").await.unwrap();
        (serde_json::from_str(line.strip_prefix("CONNECT ").unwrap()).unwrap(), stream)
    }

    #[tokio::test]
    async fn each_connection_uses_the_last_usable_file() {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        std::fs::write(&path, file("first")).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let connect =
            follow(&path).await.unwrap().connect(listener.local_addr().unwrap().to_string());
        let (client, (first, mut stream)) = tokio::join!(connect, accept(&listener));
        assert!(client.is_ok() && first["jwt"] == "first");

        let saved = format!("\u{feff}{}", file("second").replace('\n', " \r\n"));
        for text in [&saved, &file("third")[..150]] {
            std::fs::write(&path, text).unwrap();
            drop(stream);
            let login;
            (login, stream) = accept(&listener).await;
            assert!(login["jwt"] == "second" && login["sig"] != first["sig"], "{login}");
        }
    }
}
