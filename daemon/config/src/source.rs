//! The config's parsed text, which knows the line of each key.

use serde::de::DeserializeOwned;
use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use crate::error::{Cause, ConfigError};
use crate::mismatch;

pub(super) struct Source<'a> {
    text: &'a str,
    root: Spanned<DeTable<'a>>,
}

impl<'a> Source<'a> {
    pub fn parse(text: &'a str) -> Result<Self, ConfigError> {
        // The error's `Display` would quote the line, which may hold a secret.
        let root = DeTable::parse(text).map_err(|error| ConfigError {
            line: error.span().map(|span| line_at(text, span.start)),
            key: None,
            cause: Cause::Syntax(error.message().trim_end().replace('\n', "; ")),
        })?;
        Ok(Self { text, root })
    }

    /// `schema` gives the JSON Schema of `T`, which is needed only to explain an error.
    pub fn deserialize<T: DeserializeOwned>(
        &self,
        schema: fn() -> Value,
    ) -> Result<T, ConfigError> {
        serde_path_to_error::deserialize(Deserializer::from(self.root.clone())).map_err(|error| {
            let root = DeValue::Table(self.root.get_ref().clone());
            let (keys, cause) = mismatch::explain(&root, &schema(), error.path());
            let at_key = self.error(&keys, cause);
            let line = error.inner().span().map(|span| line_at(self.text, span.start));
            ConfigError { line: line.or(at_key.line), ..at_key }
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

    pub fn error(&self, keys: &[&str], cause: Cause) -> ConfigError {
        ConfigError { line: self.line(keys), key: Some(dotted(keys)), cause }
    }
}

/// Spells nested keys as TOML does.
pub(super) fn dotted(keys: &[&str]) -> String {
    let bare = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    let spell = |key: &&str| if bare(key) { key.to_string() } else { format!("{key:?}") };
    keys.iter().map(spell).collect::<Vec<_>>().join(".")
}

pub(super) fn line_at(text: &str, offset: usize) -> usize {
    // An error at the very end belongs to the last line that has anything on it.
    let offset = offset.min(text.trim_end().len());
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}
