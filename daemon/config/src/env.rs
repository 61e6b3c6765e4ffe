//! A provider's variables. Their values are secrets: no message and no `Debug` output shows one.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use dotenv::{EnvLoader, EnvSequence};
use rouse_os::user_file;
use serde::Deserialize;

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
    pub fn variables(&self) -> &BTreeMap<String, String> {
        &self.0
    }

    pub(super) fn check(&self) -> Result<(), Cause> {
        if self.0.keys().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
            Err(Cause::InvalidVariableName)
        } else if self.0.values().any(|value| value.contains('\0')) {
            Err(Cause::NulInVariable)
        } else {
            Ok(())
        }
    }

    fn read(path: &Path, inherited: &[(String, String)]) -> Result<Self, Cause> {
        let text = user_file::text(user_file::read(path, MAX_BYTES)?)?.replace("\r\n", "\n");
        let loader = EnvLoader::with_reader(text.as_bytes()).sequence(EnvSequence::InputOnly);
        let variables = loader.substitution(true).substitutions(inherited.iter().cloned()).load();
        let variables = variables.map_err(|error| match error {
            dotenv::Error::Parse(error, _) => Cause::NotAssignment { line: Some(error.line()) },
            _ => Cause::NotAssignment { line: None },
        })?;
        let env = Self(variables.into_iter().collect());
        env.check()?;
        Ok(env)
    }

    /// Reads `file` now, and returns its variables overridden by these. The file may refer to
    /// `inherited` ones.
    pub(super) fn over(
        &self,
        file: Option<&Path>,
        inherited: &[(String, String)],
    ) -> Result<Vec<(String, String)>, EnvFileError> {
        let read = |path: &Path| {
            Self::read(path, inherited).map_err(|cause| EnvFileError { path: path.into(), cause })
        };
        let mut all = file.map(read).transpose()?.unwrap_or_default();
        all.0.extend(self.0.clone());
        Ok(all.0.into_iter().collect())
    }
}
