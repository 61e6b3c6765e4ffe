//! Valkey, which only appends to a log: about the least that a durable queue can do.

use std::io::{BufRead, Write};
use std::process::Command;

use tempfile::TempDir;

use super::http::connect;
use super::{Enqueue, LOOPBACK, Peer, Server, free_ports, installed};
use crate::Options;
use crate::drive::varied;
use crate::harness::unique;

pub struct Valkey {
    port: u16,
    _server: Server,
    _dir: TempDir,
}

impl Peer for Valkey {
    const NAME: &str = "Valkey";

    fn start(options: &Options) -> Option<Self> {
        let mut command = Command::new(installed(options, "valkey/bin/valkey-server")?);
        let (dir, [port]) = (tempfile::tempdir().unwrap(), free_ports());
        command.args(["--bind", LOOPBACK, "--port", &port.to_string()]);
        command.args(["--appendonly", "yes", "--appendfsync", "always", "--save", ""]);
        let server = Server::start(&mut command, dir.path(), || connect(port).is_ok());
        Some(Self { port, _server: server, _dir: dir })
    }

    fn queue(&self) -> Enqueue {
        let (mut socket, stream) = (connect(self.port).unwrap(), unique("stream"));
        Box::new(move || {
            let words = ["XADD", &stream, "*", "text", &varied(100)];
            let request = words.map(|word| format!("${}\r\n{word}\r\n", word.len())).concat();
            socket
                .get_mut()
                .write_all(format!("*{}\r\n{request}", words.len()).as_bytes())
                .unwrap();
            // The answer is the entry's id, after its length.
            let mut answer = String::new();
            socket.read_line(&mut answer).unwrap();
            assert!(answer.starts_with('$'), "{answer}");
            socket.read_line(&mut answer).unwrap();
        })
    }
}
