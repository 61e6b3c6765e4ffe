//! Just enough HTTP/1.1 for short answers: the client must not take the server's CPU time.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use anyhow::{Context, ensure};

use super::LOOPBACK;
use crate::harness::TIMEOUT;

pub struct Http(BufReader<TcpStream>);

pub fn connect(port: u16) -> io::Result<BufReader<TcpStream>> {
    let socket = TcpStream::connect((LOOPBACK, port))?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(*TIMEOUT))?;
    Ok(BufReader::new(socket))
}

impl Http {
    pub fn connect(port: u16) -> io::Result<Self> {
        connect(port).map(Self)
    }

    /// Makes one call on a connection of its own, and returns whether that succeeded.
    pub fn answers(port: u16, method: &str, path: &str, body: &str) -> bool {
        Self::connect(port).is_ok_and(|mut http| http.call(method, path, body).is_ok())
    }

    /// Succeeds if the answer has a status of 2xx.
    pub fn call(&mut self, method: &str, path: &str, body: &str) -> anyhow::Result<()> {
        let request = format!(
            "{method} {path} HTTP/1.1\r\nHost: {LOOPBACK}\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        self.0.get_mut().write_all(request.as_bytes())?;
        let mut head = String::new();
        while self.0.read_line(&mut head)? > "\r\n".len() {}
        head.make_ascii_lowercase();
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut answer = vec![0; length.with_context(|| format!("no length in {head}"))?.parse()?];
        self.0.read_exact(&mut answer)?;
        ensure!(head.starts_with("http/1.1 2"), "{head}{}", answer.escape_ascii());
        Ok(())
    }
}
