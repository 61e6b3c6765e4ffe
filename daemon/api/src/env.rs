//! The environment that a caller gives to what it starts.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::OsStringExt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Environment variables, by name. The daemon keeps them in a private file, and never returns them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Variables(pub BTreeMap<String, VariableValue>);

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a variable's value must be a text, or a list of bytes")]
pub enum VariableValue {
    Text(String),
    /// For a value that is not UTF-8.
    Bytes(Vec<u8>),
}

impl Variables {
    /// The variables of this process.
    pub fn current() -> Self {
        let named = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok().filter(|name| !name.contains('='))?, value.into()))
        });
        Self(named.collect())
    }
}

/// Shows only the names, since any value may be a secret.
impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl From<OsString> for VariableValue {
    fn from(value: OsString) -> Self {
        value.into_string().map_or_else(|value| Self::Bytes(value.into_vec()), Self::Text)
    }
}

impl From<VariableValue> for OsString {
    fn from(value: VariableValue) -> Self {
        match value {
            VariableValue::Text(text) => text.into(),
            VariableValue::Bytes(bytes) => Self::from_vec(bytes),
        }
    }
}
