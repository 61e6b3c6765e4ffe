//! Whose request it is: the `Host` and `Origin` checks, the credentials, and the limit on guesses.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use hyper::header::{AUTHORIZATION, AsHeaderName, COOKIE, HOST, HeaderMap, ORIGIN};

use super::response::Rejection;
use crate::Origin;

const MAX_FAILURES: usize = 10;
const FAILURE_WINDOW: Duration = Duration::from_secs(60);
/// The longest that browsers keep a cookie: 400 days.
const COOKIE_SECONDS: u32 = 400 * 24 * 3_600;

pub struct Origins {
    /// Where the server listens.
    pub own: Origin,
    /// `--url`, or else the same.
    pub public: Origin,
}

impl Origins {
    /// Refuses a name that is not ours, as a page of another site sends once its DNS points here.
    pub fn check_host(&self, headers: &HeaderMap) -> Result<Origin, Rejection> {
        let host = text(headers, HOST).unwrap_or_default();
        let as_seen_by = |origin: &Origin| Origin::of_host(origin.is_https, host);
        let public = as_seen_by(&self.public).filter(|host| *host == self.public);
        // A tunnel such as `ssh -L` may use any port.
        let own = || as_seen_by(&self.own).filter(|host| *host == self.own || host.is_loopback());
        public.or_else(own).ok_or(Rejection::UnknownHost)
    }

    /// Refuses what a page of another origin asks for, even one on another port of this host.
    pub fn check_origin(&self, headers: &HeaderMap, host: &Origin) -> Result<(), Rejection> {
        // A proxy may have replaced `Host` with the address that we listen at.
        let is_ours = |origin: Origin| origin == *host || origin == self.public;
        let is_foreign = headers.contains_key(ORIGIN)
            && !text(headers, ORIGIN).is_some_and(|origin| origin.parse().is_ok_and(is_ours));
        // Browsers send no `Origin` with most GETs.
        let is_cross_origin =
            matches!(text(headers, "sec-fetch-site"), Some("cross-site" | "same-site"));
        if is_foreign || is_cross_origin { Err(Rejection::ForeignOrigin) } else { Ok(()) }
    }
}

/// A header that is there once, and is text.
pub fn text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

pub fn token(headers: &HeaderMap) -> Option<String> {
    Some(text(headers, AUTHORIZATION)?.strip_prefix("Bearer ")?.into())
}

/// The values of all cookies of our name, since another server on this host can set one too.
pub fn cookies(headers: &HeaderMap, host: &Origin) -> Vec<String> {
    let start = format!("{}=", cookie_name(host));
    // Other servers' cookies need not be text.
    let pairs = headers.get_all(COOKIE).iter().flat_map(|it| it.as_bytes().split(|&b| b == b';'));
    let value = |pair| Some(str::from_utf8(pair).ok()?.trim().strip_prefix(&start)?.into());
    pairs.filter_map(value).collect()
}

pub fn set_cookie(host: &Origin, value: &str, is_secure: bool) -> String {
    let (name, secure) = (cookie_name(host), if is_secure { "; Secure" } else { "" });
    format!(
        "{name}={value}; Path=/api; Max-Age={COOKIE_SECONDS}; HttpOnly; SameSite=Strict{secure}"
    )
}

/// Cookies ignore ports. With the port in the name, two servers on a host keep theirs apart.
fn cookie_name(host: &Origin) -> String {
    format!("rouse-{}", host.port())
}

/// The recent failed pairings. They count for all peers together, since behind a proxy or a tunnel
/// all have one address.
#[derive(Default)]
pub struct Failures(VecDeque<Instant>);

impl Failures {
    /// Refuses while there have been too many.
    pub fn check(&mut self, now: Instant) -> Result<(), Rejection> {
        self.0.retain(|&at| now - at < FAILURE_WINDOW);
        match self.0.front().filter(|_| self.0.len() >= MAX_FAILURES) {
            Some(&oldest) => {
                Err(Rejection::TooManyFailures((oldest + FAILURE_WINDOW - now).as_secs() + 1))
            }
            None => Ok(()),
        }
    }

    pub fn record(&mut self, now: Instant) {
        self.0.push_back(now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairing_opens_again_a_minute_after_the_failures() {
        let (mut failures, start) = (Failures::default(), Instant::now());
        for _ in 0..MAX_FAILURES {
            assert!(failures.check(start).is_ok());
            failures.record(start);
        }
        let later = start + Duration::from_millis(50_500);
        assert!(matches!(failures.check(later), Err(Rejection::TooManyFailures(10))));
        assert!(failures.check(start + FAILURE_WINDOW).is_ok());
    }
}
