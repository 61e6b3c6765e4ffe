//! Takes each request through the guards, to what answers it.
//!
//! All data is under `/api/`, where only `/api/pair` is open to a browser that is not paired.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{
    CACHE_CONTROL, ETAG, HeaderMap, IF_NONE_MATCH, ORIGIN, SET_COOKIE, USER_AGENT,
};
use hyper::http::request::Parts;
use hyper::{Method, Request, StatusCode};
use rouse_client::{Connection, Home};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::events;
use super::guard::{self, Failures, Origins};
use super::response::{self, Rejection, Response};
use crate::devices::{Credentials, name_of};
use crate::{Device, Devices, Origin, Reply, pages};

const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_PAIRING_BYTES: usize = 1 << 10;
/// Long enough for a photo on a slow mobile network.
const BODY_TIMEOUT: Duration = Duration::from_secs(120);
/// The most requests that pages work on at once. Each has a thread and a connection to the daemon.
const MAX_WORKERS: usize = 16;
const WORKER_TIMEOUT: Duration = Duration::from_secs(30);
/// By then the browser has given up, and a daemon that is stuck must not keep the worker.
const DAEMON_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_STREAMS: usize = 48;

pub struct Routes {
    home: Home,
    devices: Devices,
    origins: Origins,
    failures: Arc<Mutex<Failures>>,
    workers: Arc<Semaphore>,
    streams: Arc<Semaphore>,
}

impl Routes {
    pub fn new(home: &Home, origins: Origins) -> Self {
        Self {
            home: home.clone(),
            devices: Devices::of(home),
            origins,
            failures: Arc::default(),
            workers: Semaphore::new(MAX_WORKERS).into(),
            streams: Semaphore::new(MAX_STREAMS).into(),
        }
    }

    /// Sets `is_paired` if the request is a paired browser's.
    pub async fn answer(&self, request: Request<Incoming>, is_paired: &AtomicBool) -> Response {
        let (head, body) = request.into_parts();
        self.route(&head, body, is_paired).await.unwrap_or_else(Response::from)
    }

    async fn route(
        &self,
        head: &Parts,
        body: Incoming,
        is_paired: &AtomicBool,
    ) -> Result<Response, Rejection> {
        let host = self.origins.check_host(&head.headers)?;
        let Some(route) = head.uri.path().strip_prefix("/api/") else { return asset(head) };
        self.origins.check_origin(&head.headers, &host)?;
        if (&head.method, route) == (&Method::POST, "pair") {
            return self.pair(&head.headers, &host, body).await;
        }
        let device = self.admit(&head.headers, &host).await?;
        is_paired.store(true, Ordering::Relaxed);
        let target = match head.uri.query() {
            Some(query) => format!("/{route}?{query}"),
            None => format!("/{route}"),
        };
        match (&head.method, route) {
            (&Method::GET, "device") => Ok(response::json(&device)),
            (&Method::GET, "events") => {
                let permit = self.streams.clone().try_acquire_owned();
                events::open(&self.home, device, permit.map_err(|_| Rejection::Busy)?)
            }
            (&Method::POST, "unpair") => {
                let devices = self.devices.clone();
                Ok(response::json(&blocking(move || devices.revoke(&device.id)).await??))
            }
            (&Method::GET, _) => {
                let worker = self.worker().await?;
                self.ask_page(worker, move |daemon, _| pages::get(daemon, &target)).await
            }
            (&Method::POST, _) => {
                // The worker comes first, so that it also limits the memory that bodies take.
                let worker = self.worker().await?;
                let body = read(body, MAX_BODY_BYTES).await?;
                // The browser may have been revoked while its body was arriving.
                self.admit(&head.headers, &host).await?;
                self.ask_page(worker, move |daemon, home| pages::post(daemon, home, &target, &body))
                    .await
            }
            _ => Err(Rejection::WrongMethod),
        }
    }

    async fn admit(&self, headers: &HeaderMap, host: &Origin) -> Result<Device, Rejection> {
        let token = guard::token(headers).ok_or(Rejection::NotPaired)?;
        let (devices, cookies) = (self.devices.clone(), guard::cookies(headers, host));
        blocking(move || devices.admit(&cookies, &token)).await??.ok_or(Rejection::NotPaired)
    }

    async fn pair(
        &self,
        headers: &HeaderMap,
        host: &Origin,
        body: Incoming,
    ) -> Result<Response, Rejection> {
        #[derive(Deserialize)]
        struct Pairing {
            code: String,
        }
        let body = read(body, MAX_PAIRING_BYTES).await?;
        let Pairing { code } = serde_json::from_slice(&body).map_err(|_| Rejection::Malformed)?;
        let name = name_of(guard::text(headers, USER_AGENT).unwrap_or_default());
        let (devices, failures) = (self.devices.clone(), self.failures.clone());
        let attempt = move || {
            // The lock is held throughout, so that guesses made at once all count.
            let mut failures = rouse_os::lock(&failures);
            failures.check(Instant::now())?;
            devices.pair(&code, name)?.ok_or_else(|| {
                failures.record(Instant::now());
                Rejection::DeadLink
            })
        };
        let Credentials { cookie, token } = blocking(attempt).await??;
        // Behind a proxy that replaces `Host`, only `Origin` tells what the browser sees.
        let is_secure = host.is_https
            || guard::text(headers, ORIGIN).is_some_and(|origin| origin.starts_with("https:"));
        let mut response = response::json(&json!({ "token": token }));
        let cookie = guard::set_cookie(host, &cookie, is_secure);
        response.headers_mut().insert(SET_COOKIE, response::value(cookie));
        Ok(response)
    }

    async fn worker(&self) -> Result<OwnedSemaphorePermit, Rejection> {
        let permit = timeout(WORKER_TIMEOUT, self.workers.clone().acquire_owned()).await;
        permit.ok().and_then(Result::ok).ok_or(Rejection::Busy)
    }

    /// Each request has a new connection, so none is left over from a daemon that has gone.
    async fn ask_page(
        &self,
        worker: OwnedSemaphorePermit,
        page: impl FnOnce(&mut Connection, &Home) -> Reply + Send + 'static,
    ) -> Result<Response, Rejection> {
        let home = self.home.clone();
        let work = move || {
            let _worker = worker;
            Some(page(
                &mut Connection::attach(&home, Some(Instant::now() + DAEMON_TIMEOUT)).ok()??,
                &home,
            ))
        };
        let reply = blocking(work).await?.ok_or(Rejection::DaemonAway)?;
        let status = StatusCode::from_u16(reply.status).expect("pages use real statuses");
        Ok(response::whole(status, reply.content_type, reply.body))
    }
}

/// The shell of the page and its files, which hold no data.
fn asset(head: &Parts) -> Result<Response, Rejection> {
    if !matches!(head.method, Method::GET | Method::HEAD) {
        return Err(Rejection::WrongMethod);
    }
    let (content_type, bytes) = pages::asset(head.uri.path()).ok_or(Rejection::NotFound)?;
    let tag = format!("\"{:.16}\"", blake3::hash(bytes).to_hex().as_str());
    let mut response = match guard::text(&head.headers, IF_NONE_MATCH) == Some(&tag) {
        true => response::whole(StatusCode::NOT_MODIFIED, content_type, ""),
        false => response::whole(StatusCode::OK, content_type, bytes),
    };
    response.headers_mut().insert(ETAG, response::value(tag));
    response.headers_mut().insert(CACHE_CONTROL, response::value("no-cache".into()));
    Ok(response)
}

async fn read(body: Incoming, limit: usize) -> Result<Bytes, Rejection> {
    if body.size_hint().lower() > limit as u64 {
        return Err(Rejection::TooLarge(limit));
    }
    match timeout(BODY_TIMEOUT, Limited::new(body, limit).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(Rejection::TooLarge(limit)),
        Ok(Err(_)) => Err(Rejection::Malformed),
        Err(_) => Err(Rejection::TooSlow),
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Rejection> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Rejection::Panicked)
}
