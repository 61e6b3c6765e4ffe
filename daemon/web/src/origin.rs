//! A web origin: the scheme, host and port by which a browser reaches the page.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use hyper::http::uri::Authority;

/// It displays as a browser writes it: in lower case, with no default port and no final slash.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    pub is_https: bool,
    host: String,
    port: u16,
}

impl Origin {
    pub fn of_address(is_https: bool, address: SocketAddr) -> Self {
        let host = match address.ip() {
            IpAddr::V4(ip) => ip.to_string(),
            IpAddr::V6(ip) => format!("[{ip}]"),
        };
        Self { is_https, host, port: address.port() }
    }

    /// Parses `HOST` or `HOST:PORT`, as the `Host` header has it.
    pub(crate) fn of_host(is_https: bool, text: &str) -> Option<Self> {
        let authority = Authority::from_str(text).ok()?;
        let host = authority.host();
        // This also refuses a user name, which would come first.
        let port = match text.strip_prefix(host).filter(|_| !host.is_empty())? {
            "" => default_port(is_https),
            port => port.strip_prefix(':')?.parse().ok()?,
        };
        Some(Self { is_https, host: host.to_ascii_lowercase(), port })
    }

    pub(crate) fn port(&self) -> u16 {
        self.port
    }

    /// Whether it can only mean the browser's own machine, whatever DNS says.
    pub fn is_loopback(&self) -> bool {
        let ip = self.host.trim_matches(['[', ']']).parse::<IpAddr>();
        self.host == "localhost" || ip.is_ok_and(|ip| ip.is_loopback())
    }
}

fn default_port(is_https: bool) -> u16 {
    if is_https { 443 } else { 80 }
}

impl FromStr for Origin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let origin = match text.strip_suffix('/').unwrap_or(text).split_once("://") {
            Some(("https", host)) => Self::of_host(true, host),
            Some(("http", host)) => Self::of_host(false, host),
            _ => None,
        };
        origin.ok_or("write it as https://HOST or https://HOST:PORT, with no path")
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.is_https { "https" } else { "http" }, self.host)?;
        if self.port != default_port(self.is_https) {
            write!(f, ":{}", self.port)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_is_written_as_a_browser_writes_it() {
        for (given, written) in [
            ("https://Desk.example:443/", "https://desk.example"),
            ("http://localhost:8000", "http://localhost:8000"),
            ("https://[::1]:80", "https://[::1]:80"),
        ] {
            assert_eq!(given.parse::<Origin>().unwrap().to_string(), written);
        }
    }

    #[test]
    fn anything_more_or_less_than_an_origin_is_refused() {
        let hosts =
            ["", ":80", "a/rouse", "a?b", "a#b", "a:", "a:65536", "me@a", "a@a", "a:1@a", "a b"];
        for text in hosts.map(|host| format!("https://{host}")) {
            assert!(text.parse::<Origin>().is_err(), "{text}");
        }
        for text in ["null", "desk.example", "ftp://desk.example"] {
            assert!(text.parse::<Origin>().is_err(), "{text}");
        }
    }
}
