//! JSON-RPC by hand, one value a line.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

use super::unique;

pub fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}

#[derive(Debug)]
pub struct JsonLines(BufReader<UnixStream>);

impl From<UnixStream> for JsonLines {
    fn from(socket: UnixStream) -> Self {
        Self(BufReader::new(socket))
    }
}

impl JsonLines {
    pub fn socket(&self) -> &UnixStream {
        self.0.get_ref()
    }

    /// Writes raw bytes.
    #[track_caller]
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).expect("the other side to read");
    }

    #[track_caller]
    pub fn send(&mut self, message: &Value) {
        self.write(format!("{message}\n"));
    }

    /// The next line, or `None` once the other side has closed the connection.
    #[track_caller]
    pub fn try_read(&mut self) -> Option<Value> {
        let mut line = String::new();
        match self.0.read_line(&mut line) {
            Ok(0) => None,
            Ok(_) => Some(serde_json::from_str(&line).expect("a line of JSON")),
            Err(error) if error.kind() == ErrorKind::ConnectionReset => None,
            Err(error) => panic!("no line came: {error}"),
        }
    }

    #[track_caller]
    pub fn read(&mut self) -> Value {
        self.try_read().expect("the connection to be open")
    }

    /// The whole response, with its `result` or `error`. Notifications before it are skipped.
    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = unique("request");
        self.send(&request(&*id, method, params));
        loop {
            let message = self.read();
            if message["id"] == id {
                return message;
            }
        }
    }
}
