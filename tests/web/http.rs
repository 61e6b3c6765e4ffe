//! A server under test, and an HTTP client that sends exactly what a test says.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::harness::{Rouse, Running, TIMEOUT, until_some};

/// A `rouse web` on a free port of loopback.
pub struct Server {
    pub process: Running,
    pub link: String,
}

impl Server {
    #[track_caller]
    pub fn start(rouse: &Rouse, flags: &str) -> Self {
        let process = rouse.run_in_background(&format!("web --listen 127.0.0.1:0 {flags}"));
        let link = until_some("the link", || Some(process.stdout().split_once('\n')?.0.to_owned()));
        Self { process, link }
    }

    /// The address that it listens at, even where the link names another.
    pub fn stranger(&self) -> Browser {
        let address = until_some("the address", || {
            let stderr = self.process.stderr();
            Some(stderr.split_once("Serving at ")?.1.split_once(' ')?.0.to_owned())
        });
        Browser::at(&address)
    }

    #[track_caller]
    pub fn paired(&self) -> Browser {
        self.stranger().pair(&self.link)
    }
}

/// Where requests go, and the headers that each has.
#[derive(Clone)]
pub struct Browser {
    pub address: String,
    headers: Vec<(String, String)>,
}

impl Browser {
    pub fn at(address: &str) -> Self {
        Self { address: address.into(), headers: Vec::new() }.with("Host", address)
    }

    pub fn of_link(link: &str) -> Self {
        Self::at(link.split('/').nth(2).unwrap())
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut browser = self.without(name);
        browser.headers.push((name.into(), value.into()));
        browser
    }

    pub fn without(&self, name: &str) -> Self {
        let mut browser = self.clone();
        browser.headers.retain(|(other, _)| other != name);
        browser
    }

    pub fn header(&self, name: &str) -> &str {
        &self.headers.iter().find(|(other, _)| other == name).unwrap().1
    }

    #[track_caller]
    pub fn try_pair(&self, link: &str) -> Response {
        let code = link.trim().split_once('#').unwrap().1;
        self.post("/api/pair", &json!({ "code": code }).to_string())
    }

    #[track_caller]
    pub fn pair(&self, link: &str) -> Self {
        let response = self.try_pair(link);
        assert_eq!(response.status, 200, "{}", response.body);
        let cookie = response.header("set-cookie").split(';').next().unwrap();
        let token = format!("Bearer {}", response.json()["token"].as_str().unwrap());
        self.with("Cookie", cookie).with("Authorization", &token)
    }

    #[track_caller]
    pub fn get(&self, target: &str) -> Response {
        Response::read(self.send("GET", target, ""))
    }

    #[track_caller]
    pub fn post(&self, target: &str, body: &str) -> Response {
        Response::read(
            self.with("Content-Length", &body.len().to_string()).send("POST", target, body),
        )
    }

    /// The lines of `/api/events`, until it ends.
    #[track_caller]
    pub fn events(&self) -> impl Iterator<Item = Value> + use<> {
        let mut lines = BufReader::new(self.send("GET", "/api/events", "")).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "HTTP/1.1 200 OK");
        // The other lines are headers and the sizes of chunks.
        let lines = lines.map(Result::unwrap).filter(|line| line.starts_with('{'));
        let began = std::time::Instant::now();
        lines.map(|line| serde_json::from_str::<Value>(&line).unwrap()).filter(move |event| {
            assert!(began.elapsed() < *TIMEOUT * 2, "the stream has only heartbeats");
            event["type"] != "heartbeat"
        })
    }

    #[track_caller]
    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(*TIMEOUT)).unwrap();
        stream
    }

    #[track_caller]
    pub fn send(&self, method: &str, target: &str, body: &str) -> TcpStream {
        let mut stream = self.connect();
        stream.write_all(self.request(method, target, body).as_bytes()).unwrap();
        stream
    }

    pub fn request(&self, method: &str, target: &str, body: &str) -> String {
        let headers = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n"));
        let headers: String = headers.collect();
        format!("{method} {target} HTTP/1.1\r\nConnection: close\r\n{headers}\r\n{body}")
    }
}

pub struct Response {
    pub status: u16,
    head: String,
    pub body: String,
}

impl Response {
    #[track_caller]
    pub fn read(mut stream: impl Read) -> Self {
        let mut bytes = Vec::new();
        // A server that refuses a request before it has read all of it resets the connection.
        let end = stream.read_to_end(&mut bytes);
        let text = String::from_utf8_lossy(&bytes);
        let Some((head, body)) = text.split_once("\r\n\r\n") else {
            panic!("no response: {end:?}")
        };
        Self { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    /// Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        let value = self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        value.unwrap_or_default()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}
