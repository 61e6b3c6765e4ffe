//! The config's text: the line of each key, and errors in a user's words.
//!
//! The `toml` crate's own messages quote the line or the value, which may be a secret.

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use toml::Spanned;
use toml::de::{DeTable, Deserializer};

use super::Problem;

pub(super) struct Source<'a> {
    text: &'a str,
    root: Spanned<DeTable<'a>>,
}

impl<'a> Source<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Problem> {
        let root = DeTable::parse(text).map_err(|error| Problem {
            line: error.span().map(|span| line_at(text, span.start)),
            cause: format!("this is not TOML: {}", error.message().trim_end().replace('\n', "; ")),
        })?;
        Ok(Self { text, root })
    }

    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        serde_path_to_error::deserialize(Deserializer::from(self.root.clone())).map_err(|error| {
            let keys = error.path().iter().filter_map(|segment| match segment {
                Segment::Map { key } => Some(key.as_str()),
                _ => None,
            });
            let keys: Vec<_> = keys.collect();
            let problem = self.problem(&keys, &reword(error.inner().message()));
            let line = error.inner().span().map(|span| line_at(self.text, span.start));
            Problem { line: line.or(problem.line), ..problem }
        })
    }

    /// The line of a nested key, if the config has it.
    pub fn line(&self, keys: &[&str]) -> Option<usize> {
        let (last, tables) = keys.split_last()?;
        let mut table = self.root.get_ref();
        for key in tables {
            table = table.get(*key)?.get_ref().as_table()?;
        }
        let (key, _) = table.get_key_value(*last)?;
        Some(line_at(self.text, key.span().start))
    }

    pub fn problem(&self, keys: &[&str], cause: &str) -> Problem {
        Problem { line: self.line(keys), cause: format!("`{}`: {cause}", dotted(keys)) }
    }
}

pub(super) fn dotted(keys: &[&str]) -> String {
    let bare = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    let spell = |key: &&str| if bare(key) { key.to_string() } else { format!("{key:?}") };
    keys.iter().map(spell).collect::<Vec<_>>().join(".")
}

fn line_at(text: &str, offset: usize) -> usize {
    // An error at the very end belongs to the last line that has anything on it.
    let offset = offset.min(text.trim_end().len());
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

/// Turns serde's words for Rust's types into TOML's, and drops the value that it quotes.
fn reword(message: &str) -> String {
    if let Some(rest) = message.strip_prefix("unknown field ") {
        return format!("unknown key {rest}");
    }
    if let Some(key) = message.strip_prefix("missing field ") {
        return format!("the key {key} is missing");
    }
    let Some((found, expected)) = message.rsplit_once(", expected ") else {
        return message.to_owned();
    };
    let expected = match expected {
        "u32" => "a whole number from 0 to 4294967295",
        "u64" => "a whole number, 0 or more",
        "a boolean" => "true or false",
        "a string" | "path string" => "a string in quotes",
        "a sequence" => r#"a list, such as ["program", "argument"]"#,
        table if table == "a map" || table.starts_with("struct ") => "a table",
        other => other,
    };
    let found = match found.strip_prefix("invalid type: ").and_then(|it| it.split(' ').next()) {
        Some("string") => ", not a string",
        Some("integer") => ", not a number",
        Some("floating") => ", not a fraction",
        Some("boolean") => ", not true or false",
        Some("sequence") => ", not a list",
        _ => "",
    };
    format!("expected {expected}{found}")
}
