//! The patterns of `paths`.

use std::fmt;

use serde::Deserialize;

/// A glob that is read as in `.gitignore`: without a `/` before its end it matches at any depth,
/// and a folder stands for all that is in it.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern {
    written: String,
    globs: Vec<String>,
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let path = written.trim_end_matches('/');
        let depth = if path.contains('/') { "" } else { "**/" };
        let path = path.trim_start_matches("./").trim_start_matches('/');
        if path.is_empty() {
            return Err(format!("{written:?} is empty; `**` matches every file"));
        } else if path.starts_with('!') {
            return Err(format!("{written:?} can't be negated; list only what is protected"));
        } else if path.starts_with("~/") {
            return Err(format!("{written:?} must start at the repository's root"));
        }
        fast_glob::validate(path)
            .map_err(|error| format!("{written:?} is not a valid glob: {error}"))?;
        let mut globs = vec![format!("{depth}{path}/**")];
        globs.extend((!written.ends_with('/')).then(|| format!("{depth}{path}")));
        Ok(Self { written, globs })
    }
}

impl Pattern {
    pub fn matches(&self, file: &str) -> bool {
        self.globs.iter().any(|glob| fast_glob::glob_match(glob, file))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.written)
    }
}
