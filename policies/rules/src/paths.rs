//! Edit rules, and the paths that they are matched against.

use std::fmt;

use serde::Deserialize;

/// A glob on a path relative to the thread's directory or, if it starts with `/`, on all of it.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Glob(String);

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let glob = written.trim_start_matches("./");
        let fault = match glob.chars().next() {
            None => "is empty; `**` matches every file".into(),
            Some('!') => "can't be negated; list exceptions in deny_edits".into(),
            Some('~') if glob.starts_with("~/") => "has a `~`; write the folder out".into(),
            _ => match fast_glob::validate(glob) {
                Err(error) => format!("is no glob: {error}"),
                Ok(()) if glob.ends_with('/') => return Ok(Self(format!("{glob}**"))),
                Ok(()) => return Ok(Self(glob.into())),
            },
        };
        Err(format!("{written:?} {fault}"))
    }
}

impl Glob {
    pub fn matches(&self, place: &Place) -> bool {
        let path = if self.0.starts_with('/') { &place.absolute } else { &place.relative };
        fast_glob::glob_match(&self.0, path)
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Where a file is, seen from the thread's directory.
pub struct Place {
    absolute: String,
    /// It starts with `..` for a file outside, which a deny rule such as `**/.env` still matches.
    relative: String,
    pub inside: bool,
}

impl Place {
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

impl fmt::Display for Place {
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
