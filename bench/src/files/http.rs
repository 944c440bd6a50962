//! A blocking HTTP/1.1 client that does little more than system calls, so that it hides no server's cost.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    sync::Arc,
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use rand::Rng;

const READ_BYTES: usize = 256 * 1024;
const BLOCK_BYTES: usize = 1 << 20;
const SLICE_BYTES: usize = 32 << 10;

/// A file's bytes: one block, repeated up to the size.
#[derive(Clone)]
pub struct Content {
    block: Arc<[u8]>,
    pub size: u64,
}

impl Content {
    pub fn random(size: u64) -> Self {
        let mut block = vec![0; BLOCK_BYTES];
        rand::rng().fill_bytes(&mut block);
        // The text at the start keeps it from passing for a picture by chance.
        block[..16].copy_from_slice(b"some random data");
        Self { block: block.into(), size }
    }

    pub fn of(bytes: Vec<u8>) -> Self {
        Self { size: bytes.len() as u64, block: bytes.into() }
    }

    pub fn write_to(&self, writer: &mut impl Write) -> Result<()> {
        let mut left = self.size as usize;
        while left > 0 {
            let part = &self.block[..left.min(self.block.len())];
            for slice in part.chunks(SLICE_BYTES) {
                writer.write_all(slice)?;
                // Megabytes in one call would keep the core from the thread that times messages.
                thread::yield_now();
            }
            left -= part.len();
        }
        Ok(())
    }
}

#[derive(Clone)]
pub struct Host {
    /// `HOST:PORT`.
    pub address: String,
    pub time_limit: Duration,
}

impl Host {
    pub fn connect(&self) -> Result<Connection> {
        let stream = TcpStream::connect(&self.address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(self.time_limit))?;
        stream.set_write_timeout(Some(self.time_limit))?;
        let reader = BufReader::with_capacity(READ_BYTES, stream);
        Ok(Connection { reader, host: self.address.clone() })
    }
}

/// It is kept alive between requests.
pub struct Connection {
    reader: BufReader<TcpStream>,
    host: String,
}

impl Connection {
    /// Reads a file and discards it. It must have this size.
    pub fn download(&mut self, path: &str, size: u64) -> Result<()> {
        self.write_head("GET", path, "")?;
        let mut left = self.read_head(200)?;
        ensure!(left == size, "a download announces {left} bytes, not {size}");
        while left > 0 {
            let read = self.reader.fill_buf().context("a download failed")?.len();
            ensure!(read > 0 && read as u64 <= left, "a download does not have {size} bytes");
            self.reader.consume(read);
            left -= read as u64;
        }
        Ok(())
    }

    /// Returns the body of the answer, which must have this status. Each header ends in CRLF.
    pub fn upload(
        &mut self,
        (method, path, headers): (&str, &str, &str),
        content: &Content,
        status: u16,
    ) -> Result<String> {
        self.write_head(method, path, &format!("{headers}content-length: {}\r\n", content.size))?;
        content.write_to(self.reader.get_mut()).context("an upload broke off")?;
        let length = self.read_head(status)?;
        self.read_text(length)
    }

    fn write_head(&mut self, method: &str, path: &str, headers: &str) -> Result<()> {
        let head = format!("{method} {path} HTTP/1.1\r\nhost: {}\r\n{headers}\r\n", self.host);
        Ok(self.reader.get_mut().write_all(head.as_bytes())?)
    }

    /// Returns the length of the body.
    fn read_head(&mut self, wanted: u16) -> Result<u64> {
        let (mut line, mut length) = (String::new(), 0);
        self.reader.read_line(&mut line).context("no HTTP answer came; raise --patience")?;
        let status = line.split(' ').nth(1).and_then(|status| status.parse::<u16>().ok());
        let status = status.context("the server closed an HTTP connection")?;
        while line != "\r\n" {
            line.clear();
            ensure!(self.reader.read_line(&mut line)? > 0, "an HTTP answer was cut short");
            if let Some((name, value)) = line.split_once(':')
                && name.eq_ignore_ascii_case("content-length")
            {
                length = value.trim().parse()?;
            }
        }
        ensure!(status == wanted, "HTTP {status}: {}", self.read_text(length)?);
        Ok(length)
    }

    fn read_text(&mut self, length: u64) -> Result<String> {
        let mut text = String::new();
        self.reader.by_ref().take(length).read_to_string(&mut text)?;
        Ok(text)
    }
}
