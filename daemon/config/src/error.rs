//! Why a config or an `env_file` is refused. No error holds a value from the file, since a value
//! may be a secret.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rouse_os::user_file::{NAME_RULE, ReadError};

/// Why a config is refused, and where.
#[derive(Debug, Clone)]
pub struct ConfigError {
    pub line: Option<usize>,
    /// The dotted key, such as `limits.max_queue`.
    pub key: Option<String>,
    pub cause: Cause,
}

impl ConfigError {
    /// The message for a config that was read from `path`.
    pub fn in_file(&self, path: &Path) -> String {
        match self.line {
            Some(_) => format!("{}, {self}", path.display()),
            None => format!("{}: {self}", path.display()),
        }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        if let Some(key) = &self.key {
            write!(f, "`{key}`: ")?;
        }
        self.cause.fmt(f)
    }
}

impl std::error::Error for ConfigError {}

/// Errors are compared by their messages, since an I/O error has no equality.
impl PartialEq for ConfigError {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum Cause {
    #[error(transparent)]
    Unreadable(Arc<ReadError>),
    #[error("this is not TOML: {0}")]
    Syntax(String),
    #[error("unknown key `{key}`, expected {}", one_of(known))]
    UnknownKey { key: String, known: Vec<String> },
    #[error("the key `{0}` is missing")]
    MissingKey(String),
    #[error("expected {expected}, not {found}")]
    WrongType { expected: &'static str, found: &'static str },
    #[error("expected {0}")]
    OutOfRange(&'static str),
    #[error("expected {}", one_of(.0))]
    NotOneOf(Vec<String>),
    #[error("name each agent as `PROVIDER` or `PROVIDER:MODEL`, such as `claude` or `claude:opus`")]
    InvalidAgent,
    #[error("this value is malformed or too large")]
    InvalidValue,
    #[error("{NAME_RULE}")]
    InvalidName,
    #[error("it must be 1 or more: 0 does not mean `no limit`")]
    Zero,
    #[error("a project is named by its directory: start with `/` or `~/`")]
    RelativeProject,
    #[error("give a host exactly one way to reach it, such as `ssh`, `kubernetes` or `command`")]
    OneWayToHost,
    #[error("`local` is this machine, and takes only `max_running`")]
    LocalHost,
    #[error("there is no [hosts.{0}]: add it, or take it off this list")]
    UnknownHost(String),
    #[error("write one destination, such as `me@box`: options belong in ~/.ssh/config")]
    InvalidDestination,
    #[error("it is empty: name a program, or leave it out")]
    EmptyCommand,
    #[error("its first word is blank, and must name a program")]
    BlankProgram,
    #[error("a command can't hold a NUL character")]
    NulInCommand,
    #[error(r#"a variable's name is empty or holds `=`: write env = {{ NAME = "value" }}"#)]
    InvalidVariableName,
    #[error("a variable's value can't hold a NUL character")]
    NulInVariable,
    #[error(
        "{} is not NAME=value, or has a quote or a `${{` that is not closed",
        line.map_or("a line".into(), |line| format!("line {line}"))
    )]
    NotAssignment { line: Option<usize> },
    /// A rule of the `[web]` table.
    #[error("{0}")]
    Web(&'static str),
    /// The plugin host's reason, or the plugin's own.
    #[error("{0}")]
    Plugin(String),
}

impl From<ReadError> for Cause {
    fn from(error: ReadError) -> Self {
        Self::Unreadable(error.into())
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("the env_file {} is refused: {cause}", path.display())]
pub struct EnvFileError {
    pub path: PathBuf,
    pub cause: Cause,
}

fn one_of(names: &[String]) -> String {
    match names {
        [only] => format!("`{only}`"),
        [first, second] => format!("`{first}` or `{second}`"),
        _ => format!("one of `{}`", names.join("`, `")),
    }
}
