//! The HTTP server: listening, TLS, and the limits on connections.

mod events;
mod guard;
mod response;
mod routes;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::fs::File;
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rouse_client::Home;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use self::guard::Origins;
use self::routes::Routes;
use crate::{Error, Origin, address};

/// With the connections to the daemon, this fits in the 256 files that macOS lets a process open.
const MAX_CONNECTIONS: usize = 128;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// How long a connection may take over its handshake, and then over the head of each request.
const HEAD_TIMEOUT: Duration = Duration::from_secs(20);
/// The pause after a failed `accept`, as when the process is out of files.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, Clone)]
pub struct Options {
    pub listen: SocketAddr,
    /// Where browsers find the server, if that is not where it listens.
    pub url: Option<Origin>,
    pub tls: Option<Tls>,
}

/// The paths of two PEM files.
#[derive(Debug, Clone)]
pub struct Tls {
    pub cert: PathBuf,
    pub key: PathBuf,
}

pub struct Server {
    listener: std::net::TcpListener,
    tls: Option<TlsAcceptor>,
    address: SocketAddr,
    origin: Origin,
    routes: Arc<Routes>,
    _announcement: File,
}

impl Server {
    /// Starts to listen. Requests wait for [`Server::run`].
    pub fn bind(home: &Home, Options { listen, url, tls }: Options) -> Result<Self, Error> {
        if !listen.ip().is_loopback() && tls.is_none() {
            return Err(Error::NeedsTls(listen));
        }
        if listen.ip().is_unspecified() && url.is_none() {
            return Err(Error::NeedsUrl(listen));
        }
        let tls = tls.as_ref().map(Tls::acceptor).transpose()?;
        let cannot_listen = |cause| Error::Listen { address: listen, cause };
        let listener = std::net::TcpListener::bind(listen).map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let own = Origin::of_address(tls.is_some(), address);
        let origin = url.unwrap_or_else(|| own.clone());
        let routes = Arc::new(Routes::new(home, Origins { own, public: origin.clone() }));
        let _announcement = address::announce(home, &origin)?;
        Ok(Self { listener, tls, address, origin, routes, _announcement })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// What links begin with.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// Serves until the process ends. It never starts a daemon.
    pub fn run(self) -> io::Result<Infallible> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            self.listener.set_nonblocking(true)?;
            let listener = TcpListener::from_std(self.listener)?;
            let mut open = VecDeque::new();
            loop {
                let Ok((stream, _)) = listener.accept().await else {
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                    continue;
                };
                make_room(&mut open).await;
                let is_paired = Arc::new(AtomicBool::new(false));
                let peer = Peer { routes: self.routes.clone(), is_paired: is_paired.clone() };
                let task = tokio::spawn(peer.serve(stream, self.tls.clone()));
                open.push_back(OpenConnection { task, is_paired });
            }
        })
    }
}

struct OpenConnection {
    task: JoinHandle<()>,
    /// Whether a paired browser has used it.
    is_paired: Arc<AtomicBool>,
}

/// At the limit, closes the oldest connection of a stranger, or else the oldest of all. Refusing the
/// new one would let anyone lock the user out by holding connections open.
async fn make_room(open: &mut VecDeque<OpenConnection>) {
    open.retain(|connection| !connection.task.is_finished());
    if open.len() >= MAX_CONNECTIONS {
        let stranger = open.iter().position(|it| !it.is_paired.load(Ordering::Relaxed));
        if let Some(OpenConnection { task, .. }) = open.remove(stranger.unwrap_or(0)) {
            task.abort();
            let _ = task.await;
        }
    }
}

struct Peer {
    routes: Arc<Routes>,
    is_paired: Arc<AtomicBool>,
}

impl Peer {
    async fn serve(self, stream: TcpStream, tls: Option<TlsAcceptor>) {
        // An event is a few bytes, and must not wait for more.
        let _ = stream.set_nodelay(true);
        match tls {
            None => self.serve_http(stream).await,
            Some(tls) => {
                if let Ok(Ok(stream)) = tokio::time::timeout(HEAD_TIMEOUT, tls.accept(stream)).await
                {
                    self.serve_http(stream).await;
                }
            }
        }
    }

    async fn serve_http(&self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let service = service_fn(|request| async {
            Ok::<_, Infallible>(self.routes.answer(request, &self.is_paired).await)
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIMEOUT)
            .max_buf_size(MAX_HEAD_BYTES);
        // An error here is the peer's: it went away, or does not speak HTTP.
        let _ = http.serve_connection(TokioIo::new(stream), service).await;
    }
}

impl Tls {
    fn acceptor(&self) -> Result<TlsAcceptor, Error> {
        let unusable = |path: &Path, wanted: &str, error| {
            let cause = match error {
                pem::Error::Io(error) => error.to_string(),
                _ => format!("it holds no {wanted}"),
            };
            Error::Tls { path: path.into(), cause }
        };
        let chain = CertificateDer::pem_file_iter(&self.cert)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .and_then(
                |chain| if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) },
            )
            .map_err(|error| unusable(&self.cert, "certificate", error))?;
        let key = PrivateKeyDer::from_pem_file(&self.key)
            .map_err(|error| unusable(&self.key, "private key", error))?;
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds quickly")]
        let config = ServerConfig::builder_with_provider(ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
        let config = config.map_err(|error| Error::Tls {
            path: self.key.clone(),
            cause: format!("it does not go with {}: {error}", self.cert.display()),
        })?;
        Ok(Arc::new(config).into())
    }
}
