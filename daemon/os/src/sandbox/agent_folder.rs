//! The folders in which an agent keeps its state and its settings.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::mounts::Mount;
use super::{Error, make_folder};
use crate::home::expand_tilde;

/// A provider plugin's declaration, as the SDK's type of the same name describes it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentFolder {
    paths: Vec<String>,
    state: Vec<String>,
    settings: Vec<String>,
    variables: Vec<(String, String)>,
}

/// Among `state`, this stands for the whole folder.
const WHOLE: &str = "./";

impl AgentFolder {
    /// Whether each entry is one name, and so stays inside the folder.
    pub fn is_valid(&self) -> bool {
        let is_name = |entry: &String| {
            let name = entry.strip_suffix('/').unwrap_or(entry);
            entry == WHOLE || !matches!(name, "" | "." | "..") && !name.contains(['/', '\0'])
        };
        let targets = self.variables.iter().map(|(_, entry)| entry);
        self.state.iter().chain(&self.settings).chain(targets).all(is_name)
    }

    /// The first of its paths whose variable, if it begins with one, is set.
    pub(super) fn path(&self) -> Option<PathBuf> {
        let expand = |path: &String| {
            let Some(path) = path.strip_prefix('$') else {
                return Some(expand_tilde(path.as_ref()));
            };
            let (name, rest) = path.split_once('/').unwrap_or((path, ""));
            Some(Path::new(&std::env::var_os(name)?).join(rest))
        };
        self.paths.iter().filter_map(expand).find(|path| path.is_absolute())
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = (&String, PathBuf)> {
        let entries = self.variables.iter();
        entries.filter_map(|(name, entry)| Some((name, self.path()?.join(entry))))
    }

    /// The mounts for it, where `folder` is its real path. Anything that is not declared goes to a
    /// private folder, so no new kind of setting can be slipped into the user's own sessions.
    pub(super) fn mounts(&self, folder: &Path) -> Result<Vec<(PathBuf, Mount)>, Error> {
        make_folder(folder)?;
        let mut mounts = vec![(folder.into(), Mount::Private)];
        for entry in &self.state {
            let path: PathBuf = folder.join(entry).components().collect();
            if entry.ends_with('/') {
                make_folder(&path)?;
            }
            mounts.extend(path.canonicalize().map(|source| (path, Mount::Write(source))));
        }
        for entry in &self.settings {
            let Some(suffix) = entry.strip_prefix('*') else {
                let path = folder.join(entry.trim_end_matches('/'));
                let mount = path.canonicalize().map_or_else(|_| Mount::empty(entry), Mount::Read);
                mounts.push((path, mount));
                continue;
            };
            let paths = folder.read_dir()?.flatten().map(|entry| entry.path());
            let matching = paths.filter(|path| path.to_string_lossy().ends_with(suffix));
            for path in matching {
                mounts.extend(path.canonicalize().map(|source| (path, Mount::Read(source))));
            }
        }
        Ok(mounts)
    }
}
