//! Why a backlog is refused, and what to do about it.

use std::fmt;

use rouse_api::{MAX_IMPORTED_JOBS, MAX_TEXT_BYTES, Refusal, RefusalCode};
use rouse_os::user_file::ReadError;

use super::MAX_BYTES;

#[derive(Debug, thiserror::Error)]
pub struct Error {
    pub line: Option<usize>,
    pub problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("it is over the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("this job is past the limit of {MAX_IMPORTED_JOBS}")]
    TooManyItems,
    #[error("the job's text is over the limit of {} MiB", MAX_TEXT_BYTES >> 20)]
    TextTooLong,
    #[error(transparent)]
    Encoding(ReadError),
    #[error("it has a NUL byte, so it is not text in UTF-8")]
    Binary,
    #[error("this is neither a list item nor JSON, and no list item follows")]
    NoList,
    #[error("the {0} that starts here is never closed")]
    Unclosed(&'static str),
    #[error("the job has no text")]
    NoText,
    #[error("the job has a second `{0}`")]
    Repeated(&'static str),
    #[error("the priority {0:?} is not a whole number")]
    Priority(String),
    #[error("the job's key {key:?} is also that of the job on line {first_line}")]
    SameKey { key: String, first_line: usize },
    #[error("the JSON is not valid: {0}")]
    Json(String),
    #[error("a job must be a JSON object")]
    NotAnObject,
    #[error("the object has no `prompt`, `title` or `body`")]
    NoPrompt { list_field: Option<String> },
    #[error("`{field}` must be {expected}")]
    WrongType { field: &'static str, expected: &'static str },
}

impl Problem {
    pub(super) fn at(self, line: usize) -> Error {
        Error { line: Some(line), problem: self }
    }

    pub fn hint(&self) -> String {
        let hint = match self {
            Self::TooLarge | Self::TooManyItems => "split the backlog, and import each part",
            Self::TextTooLong => "put the details in a file, and tell the agent where that is",
            Self::Encoding(_) | Self::Binary => "a backlog is Markdown or JSON, saved as UTF-8",
            Self::NoList => "start each job's line with `- `, or export the backlog as JSON",
            Self::Unclosed(_) => "close it, or the jobs below it would be lost",
            Self::NoText => "say on its first line what the agent should do",
            Self::Repeated(_) => "remove one, or put the line in backticks if it is only text",
            Self::Priority(_) => "give one such as 2 or -1, or leave it out; higher starts first",
            Self::SameKey { .. } => "give each of them a `name` or a `key` of its own",
            Self::Json(_) => "give an array of objects, or one object a line",
            Self::NoPrompt { list_field: Some(field) } => {
                return format!("if the jobs are in {field:?}, pick them out: jq '.[{field:?}]'");
            }
            Self::NotAnObject | Self::NoPrompt { .. } => {
                r#"write each as {"prompt": "…"} or {"title": "…", "body": "…"}"#
            }
            Self::WrongType { .. } => "change it, or leave it out of the export",
        };
        hint.into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}: {}", self.problem),
            None => self.problem.fmt(f),
        }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self { line: None, problem }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let code = match error.problem {
            Problem::TooLarge | Problem::TooManyItems | Problem::TextTooLong => {
                RefusalCode::LimitExceeded
            }
            _ => RefusalCode::InvalidValue,
        };
        Self::new(code, format!("The backlog can't be imported: {error}."))
            .hint(error.problem.hint())
    }
}
