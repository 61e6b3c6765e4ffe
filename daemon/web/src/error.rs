//! Why the server can't start, or can't use its files.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is beyond loopback, where the page is served only over TLS")]
    NeedsTls(SocketAddr),
    #[error("{0} stands for every address of this machine, so a link can't name it")]
    NeedsUrl(SocketAddr),
    #[error("can't listen at {address}: {cause}")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("can't use {} for TLS: {cause}", path.display())]
    Tls { path: PathBuf, cause: String },
    #[error("can't use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("{} is damaged: {cause}", path.display())]
    Damaged { path: PathBuf, cause: serde_json::Error },
    #[error("{0} browsers are paired, which is the limit")]
    TooManyDevices(usize),
}

impl Error {
    pub(crate) fn in_file(path: &Path) -> impl Fn(io::Error) -> Self {
        |cause| Self::File { path: path.into(), cause }
    }

    /// What the user can do about it.
    pub fn hint(&self) -> Option<&'static str> {
        Some(match self {
            Self::NeedsTls(_) => {
                "give --tls-cert and --tls-key, or stay on loopback behind `tailscale serve` or `ssh -L`"
            }
            Self::NeedsUrl(_) => {
                "give the name that is in the certificate, as --url https://NAME:PORT"
            }
            Self::Listen { cause, .. } if cause.kind() == io::ErrorKind::AddrInUse => {
                "if that is Rouse, `rouse web pair` prints a link; if not, choose another port"
            }
            Self::Listen { .. } => "choose an address of this machine, and a port above 1023",
            Self::Tls { .. } => {
                "give a certificate chain and its unencrypted private key, both as PEM"
            }
            Self::Damaged { .. } => "remove it, and pair each browser again",
            Self::TooManyDevices(_) => "make room with `rouse web devices --revoke ID`",
            Self::File { .. } => return None,
        })
    }
}
