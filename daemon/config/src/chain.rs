//! A chain of approval policies, which the config gives as one name or as a list.

use std::borrow::Cow;

use rouse_core::policy::{MAX_CHAIN, chain};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{Deserializer, Error as _};
use serde::{Deserialize, Serialize};

use crate::Config;

/// The bundled policy that has the deny rules.
const RULES: &str = "rules";

/// The names joined by commas, as on the socket.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Chain(pub String);

impl<'de> Deserialize<'de> for Chain {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "give a policy's name, or a list of names")]
        enum Written {
            One(String),
            Several(Vec<String>),
        }
        let names = match Written::deserialize(deserializer)? {
            Written::One(names) => names,
            Written::Several(names) => names.join(","),
        };
        match chain(&names).count() {
            _ if names.is_empty() => Err(D::Error::custom("name a policy, such as \"rules\"")),
            ..=MAX_CHAIN => Ok(Self(names)),
            _ => Err(D::Error::custom(format!("a chain has at most {MAX_CHAIN} policies"))),
        }
    }
}

impl JsonSchema for Chain {
    fn schema_name() -> Cow<'static, str> {
        "Chain".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "array"], "items": {"type": "string"}})
    }
}

impl Config {
    /// A warning, if the config has deny rules and the approval policies `names` leave them out.
    pub fn unused_deny_rules(&self, names: &str) -> Option<String> {
        let settings = self.settings(RULES);
        let has = |key| settings[key].as_array().is_some_and(|rules| !rules.is_empty());
        let is_unused = chain(names).all(|name| name != RULES);
        (is_unused && (has("deny_commands") || has("deny_edits"))).then(|| {
            format!(
                "with the approval policy `{names:.200}`, the config's deny rules don't apply: \
                 name the chain `{RULES},{names:.200}` to keep them"
            )
        })
    }
}
