//! The interpreter's errors. The WIT carries them to the daemon as text.

use std::fmt;

#[derive(Debug)]
pub enum Error {
    NotLoaded,
    Settings(serde_json::Error),
    Script { file: String, line: usize, message: String },
}

/// Why a function's return value is invalid. Its text follows the function's name.
#[derive(Debug)]
pub enum AnswerError {
    WrongType { found: String, expected: &'static str },
    False,
    NegativeWait(i64),
    IdType(&'static str),
    DuplicateId(String),
    UnknownId(String),
    MissingId(String),
    NotWaiting(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotLoaded => f.write_str("no script is loaded"),
            Self::Settings(error) => write!(f, "bad settings: {error}"),
            Self::Script { file, line, message } => write!(f, "{file}:{line}: {message}"),
        }
    }
}

impl fmt::Display for AnswerError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::WrongType { found, expected } => write!(f, "returned {found}, not {expected}"),
            Self::False => f.write_str("returned false"),
            Self::NegativeWait(ms) => write!(f, "returned a wait of {ms} ms, which is negative"),
            Self::IdType(found) => {
                write!(f, "returned a {found} for an id: end with `.map(|e| e.id)`")
            }
            Self::DuplicateId(id) => write!(f, "returned the run {id:.40} twice"),
            Self::UnknownId(id) => {
                write!(f, "returned the run {id:.40}, which is not in the queue")
            }
            Self::MissingId(id) => write!(f, "left out the run {id}"),
            Self::NotWaiting(id) => write!(f, "started `{id:.40}`, which is no `id` in `waiting`"),
        }
    }
}

impl From<Error> for String {
    fn from(error: Error) -> Self {
        error.to_string()
    }
}
