//! The `[web]` table.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Cause, expand_tilde};

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Web {
    /// An IP address and a port, such as `127.0.0.1:7683`. Without it, the daemon serves no page.
    pub listen: Option<String>,
    /// The address that browsers use, behind a proxy or a tunnel.
    pub url: Option<String>,
    /// A certificate chain, as PEM. An address beyond loopback needs one. A relative path starts at
    /// the config's folder.
    pub tls_cert: Option<PathBuf>,
    /// The certificate's private key, as PEM.
    pub tls_key: Option<PathBuf>,
}

impl Web {
    /// Returns the key that is wrong, and why.
    pub(super) fn check(&self) -> Result<(), (&'static str, Cause)> {
        let wrong = |key, why| Err((key, Cause::Web(why)));
        if self.url.as_deref().is_some_and(|url| !is_origin(url)) {
            return wrong("url", "write it as https://HOST or https://HOST:PORT, with no path");
        }
        match (&self.tls_cert, &self.tls_key) {
            (Some(_), None) => return wrong("tls_cert", "it needs `tls_key` too"),
            (None, Some(_)) => return wrong("tls_key", "it needs `tls_cert` too"),
            _ => {}
        }
        match self.listen.as_deref().map(str::parse::<SocketAddr>) {
            Some(Err(_)) => wrong("listen", "write an IP address and a port, as 127.0.0.1:7683"),
            Some(Ok(at)) if !at.ip().is_loopback() && self.tls_cert.is_none() => {
                wrong("listen", "an address beyond loopback needs `tls_cert` and `tls_key`")
            }
            Some(Ok(at)) if at.ip().is_unspecified() && self.url.is_none() => {
                wrong("listen", "a link can't name this address, so it needs `url` too")
            }
            _ => Ok(()),
        }
    }

    pub(super) fn resolve_paths(&mut self, dir: &Path) {
        for path in [&mut self.tls_cert, &mut self.tls_key].into_iter().flatten() {
            *path = dir.join(expand_tilde(path));
        }
    }
}

fn is_origin(url: &str) -> bool {
    let host = url.strip_prefix("https://").or(url.strip_prefix("http://")).unwrap_or_default();
    let host = host.strip_suffix('/').unwrap_or(host);
    !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._:[]".contains(c))
}
