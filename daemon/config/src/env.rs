//! A provider's variables. Their values are secrets: no message and no `Debug` output shows one.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use rouse_os::user_file;
use serde::Deserialize;

use super::source::line_at;
use super::{Cause, EnvFileError, MAX_BYTES};

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Env(BTreeMap<String, String>);

impl fmt::Debug for Env {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl Env {
    pub(super) fn check(&self) -> Result<(), Cause> {
        if self.0.keys().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
            Err(Cause::InvalidVariableName)
        } else if self.0.values().any(|value| value.contains('\0')) {
            Err(Cause::NulInVariable)
        } else {
            Ok(())
        }
    }

    fn read(path: &Path) -> Result<Self, Cause> {
        // dotenvy takes a last line that ends in a space, and no line feed, for an open quote.
        let text = user_file::text(user_file::read(path, MAX_BYTES)?)?.replace("\r\n", "\n") + "\n";
        let variables = dotenvy::from_read_iter(text.as_bytes()).collect::<Result<_, _>>();
        let env = Self(variables.map_err(|error| {
            let offset = match &error {
                dotenvy::Error::LineParse(part, _) => text.find(part.trim_end()),
                _ => None,
            };
            Cause::NotAssignment { line: offset.map(|offset| line_at(&text, offset)) }
        })?);
        env.check()?;
        Ok(env)
    }

    /// Reads `file` now, and returns its variables overridden by these.
    pub(super) fn over(&self, file: Option<&Path>) -> Result<Vec<(String, String)>, EnvFileError> {
        let read = |path: &Path| {
            Self::read(path).map_err(|cause| EnvFileError { path: path.into(), cause })
        };
        let mut all = file.map(read).transpose()?.unwrap_or_default();
        all.0.extend(self.0.clone());
        Ok(all.0.into_iter().collect())
    }
}
