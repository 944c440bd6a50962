//! Very many calls of the backend API. A thread for each, as [`Backend`] has, would cost more
//! than the server's work, so this speaks just enough HTTP on plain sockets.

use std::cell::RefCell;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::timeout,
};

use crate::backend::{Backend, CALLS_AT_ONCE};

/// Each connection writes so many requests together, so that the server always has work.
const PIPELINED: usize = 8;

impl Backend {
    /// Makes many calls at once, and gives their answers in order.
    pub async fn gather<A: DeserializeOwned>(
        &self,
        r#type: &str,
        calls: impl Iterator<Item = Value>,
    ) -> Result<Vec<A>> {
        let address = self.url.strip_prefix("http://").and_then(|rest| rest.split_once('/'));
        let (host, path) = address.context("the API's address is not plain HTTP")?;
        let head = format!(
            "POST /{path}/{type} HTTP/1.1\r\nhost: {host}\r\nauthorization: {}\r\ncontent-length",
            self.authorization
        );
        let calls = RefCell::new(calls.enumerate());
        let connections = (0..CALLS_AT_ONCE).map(|_| async {
            let (mut socket, mut answers) = (None, Vec::new());
            loop {
                let some = Vec::from_iter(calls.borrow_mut().by_ref().take(PIPELINED));
                if some.is_empty() {
                    return anyhow::Ok(answers);
                }
                let socket = match &mut socket {
                    Some(socket) => socket,
                    None => socket.insert(BufReader::new(TcpStream::connect(host).await?)),
                };
                let bodies = some.iter().map(|(_, fields)| fields.to_string());
                let requests = bodies.map(|body| format!("{head}: {}\r\n\r\n{body}", body.len()));
                socket.write_all(String::from_iter(requests).as_bytes()).await?;
                for (number, _) in some {
                    answers.push((number, timeout(self.time_limit, read_answer(socket)).await??));
                }
            }
        });
        let answers = try_join_all(connections).await.with_context(|| format!("{type} failed"))?;
        let mut answers = Vec::from_iter(answers.into_iter().flatten());
        answers.sort_unstable_by_key(|(number, _)| *number);
        Ok(answers.into_iter().map(|(_, answer)| answer).collect())
    }

    /// The same for answers that do not matter.
    pub async fn call_all(&self, r#type: &str, calls: impl Iterator<Item = Value>) -> Result<()> {
        self.gather::<IgnoredAny>(r#type, calls).await.map(drop)
    }
}

async fn read_answer<A: DeserializeOwned>(socket: &mut BufReader<TcpStream>) -> Result<A> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        ensure!(socket.read_line(&mut head).await? > 0, "closed by the server");
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.context("an answer has no length")?.parse()?];
    socket.read_exact(&mut body).await?;
    ensure!(head.starts_with("HTTP/1.1 200"), "received {}", String::from_utf8_lossy(&body));
    Ok(serde_json::from_slice(&body)?)
}
