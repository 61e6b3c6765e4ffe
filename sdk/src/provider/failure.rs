//! Classifies an agent's errors, and adds what the user can do about them.

use super::{Failure, FailureClass};

/// An agent may quote a whole response in its error. The cause is at the start.
const MAX_CAUSE_BYTES: usize = 2000;

impl Failure {
    /// Refuses a `read-only` run, since `agent` would run what the project's `path` holds or names.
    pub fn runs_project_code(agent: &str, path: &str) -> Self {
        Self::other(format!(
            "{agent} would run the project's own code from {path}, which read-only does not allow. \
             Use another agent, or a wider mode if you trust the project."
        ))
    }

    /// A failure whose `message` already gives the cause and the fix.
    pub fn new(class: FailureClass, message: impl Into<String>) -> Self {
        Self { class, message: message.into(), labels: Vec::new() }
    }

    /// A failure of no known class.
    pub fn other(message: impl Into<String>) -> Self {
        Self::new(FailureClass::Other("other".into()), message)
    }

    /// The agent's message, followed by the usual fix for that class. `login` is the command
    /// that logs this agent in.
    ///
    /// ```
    /// # use rouse_sdk::provider::{Failure, FailureClass};
    /// let failure = Failure::explained(FailureClass::NotLoggedIn, "Bad key", "acme login");
    /// assert_eq!(failure.message, "Bad key. Log in with `acme login`, then send the message again.");
    /// ```
    pub fn explained(class: FailureClass, cause: &str, login: &str) -> Self {
        let text = lowercase_start(cause);
        let hint = match &class {
            FailureClass::Other(_) if mentions(&text, NO_CREDIT) => {
                "Add credit to the account, or use another provider."
            }
            FailureClass::Other(_) if mentions(&text, NO_SPACE) => {
                "Free some space on the disk, then send the message again."
            }
            FailureClass::NotInstalled => "Install the agent, or fix its `command` in the config.",
            FailureClass::NotLoggedIn => {
                &format!("Log in with `{login}`, then send the message again.")
            }
            FailureClass::UsageLimit(_) => "Wait for the limit to reset, or use another provider.",
            FailureClass::Overloaded => "The model's service is busy: try again in a few minutes.",
            FailureClass::ContextFull => "The conversation is too long: go on in a new thread.",
            FailureClass::TimedOut => "Check the network, then send the message again.",
            FailureClass::Crashed | FailureClass::Other(_) => {
                "Send the message again, or run `rouse doctor` if it keeps failing."
            }
        };
        let cause =
            cause[..cause.floor_char_boundary(MAX_CAUSE_BYTES)].trim().trim_end_matches('.');
        Self::new(class, format!("{cause}. {hint}"))
    }
}

impl FailureClass {
    /// Classifies an error by its text, else by its HTTP status, given or quoted in the message.
    /// `now`, in milliseconds since the Unix epoch, dates the reset of a limit that names a delay.
    ///
    /// ```
    /// # use rouse_sdk::provider::FailureClass;
    /// let class = FailureClass::of(Some(429), "Please retry in 15s.", 1_000);
    /// assert_eq!(class, FailureClass::UsageLimit(Some(16_000)));
    /// assert_eq!(FailureClass::of(None, "API Error: 401", 0), FailureClass::NotLoggedIn);
    /// ```
    pub fn of(status: Option<u16>, message: &str, now: u64) -> Self {
        let text = lowercase_start(message);
        // A file's name may hold any word, and says nothing about the cause.
        let is_path = |word: &&str| word.trim_start_matches(['\'', '"', '`', '(']).starts_with('/');
        let prose = text.split(' ').filter(|word| !is_path(word)).collect::<Vec<_>>().join(" ");
        let mentions = |phrases| mentions(&prose, phrases);
        let limit = || Self::UsageLimit(retry_delay_ms(&text).map(|ms| now.saturating_add(ms)));
        match status.or_else(|| quoted_status(&text)) {
            Some(429) => limit(),
            Some(401) => Self::NotLoggedIn,
            _ if mentions(NO_SPACE) || mentions(NO_CREDIT) => Self::Other("other".into()),
            _ if mentions(CONTEXT_FULL) => Self::ContextFull,
            _ if mentions(USAGE_LIMIT) => limit(),
            _ if mentions(NOT_LOGGED_IN) => Self::NotLoggedIn,
            _ if mentions(OVERLOADED) => Self::Overloaded,
            Some(403) => Self::NotLoggedIn,
            Some(413) => Self::ContextFull,
            Some(408 | 504) => Self::TimedOut,
            Some(500..=599) => Self::Overloaded,
            _ if mentions(&["timed out", "etimedout"]) => Self::TimedOut,
            _ => Self::Other("other".into()),
        }
    }
}

fn lowercase_start(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_CAUSE_BYTES)].to_ascii_lowercase()
}

fn mentions(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// These quotas are the machine's, so no wait for the model's service lifts them.
const NO_SPACE: &[&str] = &[
    "disc quota",
    "disk quota",
    "edquot",
    "enospc",
    "filesystem quota",
    "inode quota",
    "no space left",
    "quotaexceedederror",
    "storage quota",
];
const NO_CREDIT: &[&str] = &["credit balance", "insufficient credit", "insufficient balance"];
const CONTEXT_FULL: &[&str] = &[
    "context length",
    "context window",
    "context_length",
    "contextoverflow",
    "exceeds the maximum number of tokens",
    "prompt is too long",
];
const USAGE_LIMIT: &[&str] = &[
    "quota",
    "rate limit",
    "rate_limit",
    "resource_exhausted",
    "too many requests",
    "usage limit",
];
const NOT_LOGGED_IN: &[&str] =
    &["api key", "api_key", "authenticat", "autherror", "not logged in", "unauthorized"];
const OVERLOADED: &[&str] = &["at capacity", "high demand", "overloaded", "service unavailable"];

/// Finds a well-known HTTP status that is a whole word, and not part of a port, a path or an id.
fn quoted_status(text: &str) -> Option<u16> {
    text.split_whitespace()
        .filter_map(|word| word.trim_matches(|c| "()[]\"'.,:;".contains(c)).parse().ok())
        .find(|status| matches!(status, 401 | 403 | 429 | 502..=504 | 529))
}

/// The delay, in milliseconds, that a message such as "retry in 15s" or "resets after 1h 5m" names.
///
/// ```
/// # use rouse_sdk::provider::retry_delay_ms;
/// assert_eq!(retry_delay_ms("Your quota will reset after 1h2m3.5s."), Some(3_723_500));
/// assert_eq!(retry_delay_ms("Try again in 2 minutes"), Some(120_000));
/// assert_eq!(retry_delay_ms("Try again in a while"), None);
/// ```
pub fn retry_delay_ms(message: &str) -> Option<u64> {
    let text = message.to_ascii_lowercase();
    ["retry", "again", "reset", "resets"].iter().flat_map(|verb| text.split(verb).skip(1)).find_map(
        |rest| duration_ms(rest.strip_prefix(" in ").or_else(|| rest.strip_prefix(" after "))?),
    )
}

fn duration_ms(mut text: &str) -> Option<u64> {
    let mut total = None;
    while let Some((ms, rest)) = quantity_ms(text) {
        total = Some(ms.saturating_add(total.unwrap_or(0)));
        text = rest.trim_start_matches([' ', ',']);
    }
    total
}

fn quantity_ms(text: &str) -> Option<(u64, &str)> {
    let (number, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let rest = rest.trim_start();
    let end = rest.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(rest.len());
    let unit = match &rest[..end] {
        "ms" => 1.0,
        "s" | "sec" | "secs" | "second" | "seconds" => 1e3,
        "m" | "min" | "mins" | "minute" | "minutes" => 6e4,
        "h" | "hour" | "hours" => 3.6e6,
        "d" | "day" | "days" => 8.64e7,
        _ => return None,
    };
    Some(((number.parse::<f64>().ok()? * unit).ceil() as u64, &rest[end..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_get_the_class_that_a_user_would_give_them() {
        let other = FailureClass::Other("other".into());
        for (status, message, class) in [
            (Some(400), "prompt is too long: 210000 tokens", FailureClass::ContextFull),
            (Some(400), "API key not valid", FailureClass::NotLoggedIn),
            (Some(403), "Quota exceeded for this API key", FailureClass::UsageLimit(None)),
            (Some(529), "", FailureClass::Overloaded),
            (None, "unexpected status 503: try later", FailureClass::Overloaded),
            (None, "The request timed out", FailureClass::TimedOut),
            (None, "cannot reach http://localhost:429/v1", other.clone()),
            (None, "EDQUOT: disk quota exceeded, write 'out.csv'", other.clone()),
            (None, "Disc quota exceeded (os error 69)", other.clone()),
            (None, "cannot open '/src/rate_limit.rs'", other.clone()),
            (Some(400), "Credit balance is too low for this API key", other.clone()),
            (None, "the model is unavailable", other),
        ] {
            assert_eq!(FailureClass::of(status, message, 0), class, "{message}");
        }
    }

    #[test]
    fn an_error_that_would_only_recur_names_its_own_cure() {
        for (cause, cure) in [
            ("Credit balance is too low", "Add credit"),
            ("Disk quota exceeded", "Free some space"),
        ] {
            let failure = Failure::explained(FailureClass::of(None, cause, 0), cause, "");
            assert!(failure.message.starts_with(&format!("{cause}. {cure}")), "{failure:?}");
        }
    }

    #[test]
    fn a_delay_is_read_whatever_surrounds_it() {
        let mut rng = fastrand::Rng::with_seed(2);
        let pieces = ["retry in ", "1", ".", "é", " ", "h", "99999999999999999999d", "after"];
        for _ in 0..2000 {
            let junk: String = (0..rng.usize(..8)).filter_map(|_| rng.choice(pieces)).collect();
            let (minutes, seconds) = (rng.u64(..600), rng.u64(..60));
            let message = format!("Retry after {minutes}m{seconds}s! {junk}");
            assert_eq!(retry_delay_ms(&message), Some((minutes * 60 + seconds) * 1000));
            assert!(junk.contains("retry in") || retry_delay_ms(&junk).is_none());
            let class = FailureClass::of(Some(429), &junk, u64::MAX);
            assert!(matches!(class, FailureClass::UsageLimit(None | Some(u64::MAX))));
        }
    }
}
