//! Globs and regular expressions for scripts.

use regex_lite::Regex;
use rhai::{Dynamic, Engine};

use crate::library::{RhaiResult, strings};

pub fn register(engine: &mut Engine) {
    engine.register_fn("glob", glob);
    engine.register_fn("glob", |path: &str, patterns: Dynamic, dir: &str| {
        let inside =
            path.strip_prefix(dir.trim_end_matches('/')).and_then(|it| it.strip_prefix('/'));
        glob(inside.unwrap_or(path), patterns)
    });
    engine.register_fn("matches", matches);
}

fn glob(path: &str, patterns: Dynamic) -> RhaiResult<bool> {
    let mut found = false;
    for pattern in strings(patterns)? {
        fast_glob::validate(&pattern)
            .map_err(|error| format!("{pattern:?} is not a valid glob: {error}"))?;
        found |= fast_glob::glob_match(&pattern, path);
    }
    Ok(found)
}

fn matches(text: &str, patterns: Dynamic) -> RhaiResult<bool> {
    let mut found = false;
    for pattern in strings(patterns)? {
        let regex = Regex::new(&pattern)
            .map_err(|error| format!("{pattern:?} is not a valid regular expression: {error}"))?;
        found |= regex.is_match(text);
    }
    Ok(found)
}
