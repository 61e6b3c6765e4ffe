//! Responses: the headers that all carry, and the server's own refusals.

use std::convert::Infallible;

use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::StatusCode;
use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};

use crate::Error;

pub type Response = hyper::Response<BoxBody<Bytes, Infallible>>;

/// Nothing runs or loads but the server's own files, and no other page can frame this one.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self' data:; font-src 'self'; connect-src 'self'; manifest-src 'self'; \
    worker-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", CONTENT_SECURITY_POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

pub fn whole(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    streamed(status, content_type, Full::new(body.into()).boxed())
}

pub fn json(body: &impl serde::Serialize) -> Response {
    whole(StatusCode::OK, "application/json", rouse_os::jsonrpc::to_json(body))
}

pub fn streamed(
    status: StatusCode,
    content_type: &'static str,
    body: BoxBody<Bytes, Infallible>,
) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    for (name, value) in HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    response
}

/// A header's value from text of our own making.
pub fn value(text: String) -> HeaderValue {
    text.try_into().expect("the text is printable ASCII")
}

/// Each is a sentence that the page can show.
#[derive(Debug, thiserror::Error)]
pub enum Rejection {
    #[error("Rouse is not served under this name. Give `rouse web` this address as --url.")]
    UnknownHost,
    #[error("This request came from another site. Behind a proxy, give `rouse web` its --url.")]
    ForeignOrigin,
    #[error("This browser is not paired. Run `rouse web pair`, and open its link.")]
    NotPaired,
    #[error("This link has been used, or has expired. `rouse web pair` prints a new one.")]
    DeadLink,
    #[error("Too many pairings have failed. Try again in {0} seconds.")]
    TooManyFailures(u64),
    #[error("There is nothing at this address.")]
    NotFound,
    #[error("This address does not take that method.")]
    WrongMethod,
    #[error("The request's body is malformed.")]
    Malformed,
    #[error("The request is over the limit of {} KiB. Send less at once.", .0 >> 10)]
    TooLarge(usize),
    #[error("The request took too long to arrive. Try again.")]
    TooSlow,
    #[error("The server is too busy. Close other tabs of this page, and try again.")]
    Busy,
    #[error("The daemon does not answer. `rouse daemon start` starts it.")]
    DaemonAway,
    #[error("The server failed on this request, which is a bug. Its output has the cause.")]
    Panicked,
    /// A stranger can get this one, so it names no path.
    #[error("The server can't use its list of browsers. `rouse web devices` says more.")]
    Devices(#[from] Error),
}

impl From<Rejection> for Response {
    fn from(rejection: Rejection) -> Self {
        use Rejection::*;
        let status = match rejection {
            Malformed => StatusCode::BAD_REQUEST,
            NotPaired | DeadLink => StatusCode::UNAUTHORIZED,
            UnknownHost | ForeignOrigin => StatusCode::FORBIDDEN,
            NotFound => StatusCode::NOT_FOUND,
            WrongMethod => StatusCode::METHOD_NOT_ALLOWED,
            TooSlow => StatusCode::REQUEST_TIMEOUT,
            Devices(Error::TooManyDevices(_)) => StatusCode::CONFLICT,
            TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            TooManyFailures(_) => StatusCode::TOO_MANY_REQUESTS,
            Panicked | Devices(_) => StatusCode::INTERNAL_SERVER_ERROR,
            Busy | DaemonAway => StatusCode::SERVICE_UNAVAILABLE,
        };
        let sentence = match &rejection {
            Devices(error @ Error::TooManyDevices(_)) => {
                format!("{error}. Make room with `rouse web devices --revoke ID`.")
            }
            _ => rejection.to_string(),
        };
        let mut response = whole(status, "text/plain; charset=utf-8", sentence);
        let headers = response.headers_mut();
        match rejection {
            NotPaired | DeadLink => headers.insert(WWW_AUTHENTICATE, value("Bearer".into())),
            TooManyFailures(seconds) => headers.insert(RETRY_AFTER, seconds.into()),
            _ => None,
        };
        response
    }
}
