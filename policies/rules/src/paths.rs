//! Edit rules, and the paths that they are matched against.

use std::fmt;

use serde::Deserialize;

/// A glob on a path relative to the thread's directory or, if it starts with `/`, on all of it.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Glob(String);

/// A pattern that can't serve as a rule.
#[derive(Debug)]
pub struct GlobError {
    pattern: String,
    cause: Cause,
}

#[derive(Debug)]
enum Cause {
    Empty,
    Negated,
    Tilde,
    Syntax(fast_glob::Error),
}

impl fmt::Display for GlobError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?} ", self.pattern)?;
        match &self.cause {
            Cause::Empty => f.write_str("is empty; `**` matches every file"),
            Cause::Negated => f.write_str("can't be negated; list exceptions in deny_edits"),
            Cause::Tilde => f.write_str("has a `~`; write the folder's full path"),
            Cause::Syntax(error) => write!(f, "is not a valid glob: {error}"),
        }
    }
}

impl std::error::Error for GlobError {}

impl TryFrom<String> for Glob {
    type Error = GlobError;

    fn try_from(pattern: String) -> Result<Self, GlobError> {
        let glob = pattern.trim_start_matches("./");
        let cause = match glob.chars().next() {
            None => Cause::Empty,
            Some('!') => Cause::Negated,
            Some('~') if glob.starts_with("~/") => Cause::Tilde,
            _ => match fast_glob::validate(glob) {
                Err(error) => Cause::Syntax(error),
                Ok(()) if glob.ends_with('/') => return Ok(Self(format!("{glob}**"))),
                Ok(()) => return Ok(Self(glob.into())),
            },
        };
        Err(GlobError { pattern, cause })
    }
}

impl Glob {
    /// Why no resolved path is likely to match, with the cure.
    pub fn flaw(&self) -> Option<&'static str> {
        let glob = self.0.as_str();
        let mut segments = glob.trim_start_matches('/').split('/').skip_while(|it| *it == "..");
        let mut escaped = glob.split('\\').skip(1).filter_map(|rest| rest.chars().next());
        if glob.starts_with(['$', '~', '%']) {
            Some("nothing in a rule is expanded, so write the folder's full path")
        } else if glob.trim() != glob {
            Some("remove the space at its start or end")
        } else if segments.any(|segment| matches!(segment, "" | "." | "..")) {
            Some("paths are resolved first, so write it with no `//`, `.` or `..` inside")
        } else if escaped.any(char::is_alphanumeric) {
            Some("separate folders with `/`")
        } else {
            None
        }
    }

    pub fn matches(&self, file: &FilePath) -> bool {
        let path = if self.0.starts_with('/') { &file.absolute } else { &file.relative };
        fast_glob::glob_match(&self.0, path)
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A file's path, both absolute and relative to the thread's directory.
pub struct FilePath {
    absolute: String,
    /// It starts with `..` for a file outside, which a deny rule such as `**/.env` still matches.
    relative: String,
    /// The file is known to be in the thread's directory.
    pub inside: bool,
}

impl FilePath {
    pub fn new(path: &str, cwd: &str) -> Self {
        let (file, dir) = (segments(path), segments(cwd));
        let shared = file.iter().zip(&dir).take_while(|(a, b)| a == b).count();
        let mut relative = vec![".."; dir.len() - shared];
        relative.extend(&file[shared..]);
        // The daemon resolves each path. In one that it could not, `..` may follow a link.
        let resolved = path.starts_with('/') && !path.split('/').any(|segment| segment == "..");
        Self {
            absolute: format!("/{}", file.join("/")),
            relative: relative.join("/"),
            inside: resolved && shared == dir.len() && file.len() > shared,
        }
    }
}

impl fmt::Display for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if self.inside { &self.relative } else { &self.absolute })
    }
}

fn segments(path: &str) -> Vec<&str> {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            name => segments.push(name),
        }
    }
    segments
}
