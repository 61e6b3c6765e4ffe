//! The environment of the programs that run for a thread, a job or a schedule.
//!
//! Each gets the variables of the command that made it. They are secrets, so the store has only the
//! id of a private file, which [`Callers`] keeps.

mod callers;
mod mcp;
mod search_path;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::process::Command;

use rouse_api::VariableValue;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use self::callers::{CallerEnv, Callers, InvalidEnv, StartedBy};
pub use self::mcp::{MCP_SERVERS_VARIABLE, McpServer};

/// A shorter value is not treated as a secret, since hiding it would garble other text.
pub const MIN_SECRET_BYTES: usize = 8;

/// Variables that describe the user and the machine, and no project. `LC_` is a prefix.
const GENERAL: [&str; 11] =
    ["HOME", "HOSTNAME", "LANG", "LC_", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"];

type Map = BTreeMap<OsString, OsString>;

/// All the variables that a program starts with. The default is this process's own.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    #[serde(serialize_with = "serialize_map", deserialize_with = "deserialize_map")]
    variables: Map,
    /// This process's own variables do not lie under `variables`.
    is_complete: bool,
    is_lost: bool,
}

impl Environment {
    /// The environment that was saved as `id`, with `search_path` as its PATH.
    pub fn of(id: Option<&str>, search_path: Option<&str>) -> Self {
        let Some(callers) = Callers::installed() else {
            return Self::default().with_path(search_path);
        };
        let mut env = id.map(|id| callers.load(id)).unwrap_or_default().with_path(search_path);
        if let Some(path) = env.variables.get_mut(OsStr::new("PATH")) {
            *path = search_path::upgraded(path, &callers.recent_dirs());
        }
        env
    }

    /// Replaces PATH, if there is a `search_path`.
    pub fn with_path(mut self, search_path: Option<&str>) -> Self {
        self.variables.extend(search_path.map(|path| ("PATH".into(), path.into())));
        self
    }

    /// This environment with the folders of recent PATHs added, if one of its own is gone.
    pub fn with_recent_dirs(&self) -> Option<Self> {
        let recent = Callers::installed()?.recent_dirs();
        let mut env = self.clone();
        let path = env.variables.get_mut(OsStr::new("PATH"))?;
        *path = search_path::extended(path, &recent)?;
        Some(env)
    }

    /// The PATH on which to look for a program.
    pub fn path(&self) -> Option<String> {
        let own = self.variables.get(OsStr::new("PATH")).cloned();
        own.or_else(|| std::env::var_os("PATH")).map(|path| path.to_string_lossy().into_owned())
    }

    /// A variable's value, if it is text.
    pub fn get(&self, name: &str) -> Option<String> {
        let inherited = || std::env::var_os(name).filter(|_| !self.is_complete);
        self.variables.get(OsStr::new(name)).cloned().or_else(inherited)?.into_string().ok()
    }

    /// Whether its file could not be read, as when the store came from a backup.
    pub fn is_lost(&self) -> bool {
        self.is_lost
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        let inherited = std::env::vars_os().filter(|_| !self.is_complete).map(|(name, _)| name);
        let names: BTreeSet<_> = inherited.chain(self.variables.keys().cloned()).collect();
        names.into_iter().filter_map(|name| name.into_string().ok())
    }

    /// The variables that are UTF-8. A later one overrides an earlier one of its name.
    pub fn texts(&self) -> Vec<(String, String)> {
        let all = std::env::vars_os().filter(|_| !self.is_complete).chain(self.variables.clone());
        all.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .collect()
    }

    /// Gives `command` these variables. Those that it sets or removes itself win, whether it does so
    /// before this or after.
    pub fn apply(&self, command: &mut Command) {
        let own = command.get_envs().map(|(name, value)| (name.into(), value.map(Into::into)));
        let own: Vec<(OsString, Option<OsString>)> = own.collect();
        if self.is_complete {
            command.env_clear().envs(self.path().map(|path| ("PATH", path)));
        }
        // The servers reach an agent through its provider plugin.
        command.envs(&self.variables).env_remove(MCP_SERVERS_VARIABLE);
        for (name, value) in own {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }

    /// Replaces each of the caller's values that may be a secret with its variable's name.
    pub fn redact(&self, text: String) -> String {
        let variables = self.variables.iter().filter(|(name, _)| !is_general(name));
        let servers = self.mcp_servers();
        let of_servers = servers.iter().flat_map(|server| &server.env);
        let mut secrets: Vec<_> = variables
            .filter_map(|(name, value)| Some((name.display(), value.to_str()?)))
            .chain(of_servers.map(|it| (OsStr::new(&it.name).display(), it.value.as_str())))
            .filter(|(_, value)| may_be_secret(value))
            .collect();
        // One value may contain another.
        secrets.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        secrets
            .into_iter()
            .fold(text, |text, (name, value)| text.replace(value, &format!("${name}")))
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.variables.keys()).finish()
    }
}

/// JSON has no keys that are not text, so the variables are a list of pairs.
fn serialize_map<S: Serializer>(map: &Map, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(map.clone().into_iter().map(|(a, b)| [a, b].map(VariableValue::from)))
}

fn deserialize_map<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Map, D::Error> {
    let pairs = Vec::<[VariableValue; 2]>::deserialize(deserializer)?;
    Ok(pairs.into_iter().map(|[name, value]| (name.into(), value.into())).collect())
}

fn is_general(name: &OsStr) -> bool {
    let is_named = |known: &&str| match known.ends_with('_') {
        true => name.as_encoded_bytes().starts_with(known.as_bytes()),
        false => name == *known,
    };
    GENERAL.iter().any(is_named)
}

/// Hiding a folder's name would garble the paths in a message.
fn may_be_secret(value: &str) -> bool {
    value.len() >= MIN_SECRET_BYTES
        && !(value.starts_with('/') && std::path::Path::new(value).exists())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn complete(pairs: &[(&str, &str)]) -> Environment {
        let variables = pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        Environment { variables, is_complete: true, is_lost: false }
    }

    #[test]
    fn what_a_command_sets_or_removes_wins() {
        let mut command = Command::new("/usr/bin/env");
        command.env("A", "own").env_remove("B");
        complete(&[("A", "1"), ("B", "2"), ("C", "3"), ("D", "4"), ("PATH", "/p")])
            .apply(&mut command);
        let output = command.env_remove("D").output().unwrap().stdout;
        assert_eq!(String::from_utf8(output).unwrap(), "A=own\nC=3\nPATH=/p\n");
    }

    #[test]
    fn secrets_are_hidden_and_folders_are_not() {
        let env = complete(&[
            ("KEY", "made-up-key"),
            ("URL", "db://made-up-key@here"),
            ("USER", "somebody-long"),
            ("TOOLS", "/usr/bin"),
        ]);
        let text = "somebody-long ran /usr/bin/x on db://made-up-key@here with made-up-key";
        assert_eq!(env.redact(text.into()), "somebody-long ran /usr/bin/x on $URL with $KEY");
    }
}
