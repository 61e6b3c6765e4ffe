//! A provider's variables. Their values are secrets: no message and no `Debug` output shows one.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::Deserialize;

use super::{MAX_BYTES, Provider};
use rouse_os::user_file;

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Env(BTreeMap<String, String>);

impl fmt::Debug for Env {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl Env {
    pub(super) fn check(&self) -> Result<(), &'static str> {
        if self.0.keys().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
            Err(r#"a variable's name is empty or holds `=`: write env = { NAME = "value" }"#)
        } else if self.0.values().any(|value| value.contains('\0')) {
            Err("a variable's value can't hold a NUL character")
        } else {
            Ok(())
        }
    }

    fn read(path: &Path) -> Result<Self, String> {
        // The parser takes a last line that ends in a space, and no line feed, for an open quote.
        let text = user_file::read(path, MAX_BYTES)
            .and_then(user_file::text)
            .map_err(|error| error.to_string())?
            .replace("\r\n", "\n")
            + "\n";
        let variables = dotenvy::from_read_iter(text.as_bytes()).collect::<Result<_, _>>();
        let env = Self(variables.map_err(|error| {
            let at = match &error {
                dotenvy::Error::LineParse(part, _) => text.find(part.trim_end()),
                _ => None,
            };
            let line = at.map(|at| format!("line {}", 1 + text[..at].matches('\n').count()));
            let line = line.as_deref().unwrap_or("a line");
            format!("{line} is not NAME=value; put a value with spaces or quotes in single quotes")
        })?);
        env.check()?;
        Ok(env)
    }
}

impl Provider {
    /// The variables of `env_file` as it is now, and those of `env` over them.
    pub fn variables(&self) -> Result<Vec<(String, String)>, String> {
        let mut all = match &self.env_file {
            Some(path) => Env::read(path)
                .map_err(|cause| format!("the env_file {} is refused: {cause}", path.display()))?,
            None => Env::default(),
        };
        all.0.extend(self.env.0.clone());
        Ok(all.0.into_iter().collect())
    }
}
