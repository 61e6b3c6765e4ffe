//! Where Rouse's files are.

use std::fs::{DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

#[derive(Debug, thiserror::Error)]
pub enum HomeError {
    #[error("can't resolve ROUSE_HOME")]
    Unresolved(#[source] io::Error),
    #[error("can't find your home directory: set HOME or ROUSE_HOME")]
    NoHomeDir,
    #[error("can't make the folder {}", dir.display())]
    Create { dir: PathBuf, source: io::Error },
}

/// Rouse's folders: all in `ROUSE_HOME` if that is set, else the XDG base directories.
#[derive(Debug, Clone)]
pub struct Home {
    config: PathBuf,
    state: PathBuf,
    cache: PathBuf,
}

impl Home {
    pub fn from_env() -> Result<Self, HomeError> {
        if let Some(dir) = std::env::var_os("ROUSE_HOME").filter(|dir| !dir.is_empty()) {
            // No shell has expanded a value that was quoted, or that came from a unit or a crontab.
            let dir = expand_tilde(Path::new(&dir));
            return Ok(Self::at(&std::path::absolute(dir).map_err(HomeError::Unresolved)?));
        }
        let xdg = etcetera::base_strategy::Xdg::new().map_err(|_| HomeError::NoHomeDir)?;
        Ok(Self {
            config: xdg.config_dir().join("rouse"),
            state: xdg.state_dir().unwrap_or_else(|| xdg.data_dir()).join("rouse"),
            cache: xdg.cache_dir().join("rouse"),
        })
    }

    /// The folder in which this machine, as a host, keeps the files of the daemon `id`. It is apart
    /// from those of a daemon that runs here.
    pub fn for_daemon_on_host(id: &str) -> Result<PathBuf, HomeError> {
        let xdg = etcetera::base_strategy::Xdg::new().map_err(|_| HomeError::NoHomeDir)?;
        let dir = xdg.state_dir().unwrap_or_else(|| xdg.data_dir()).join("rouse-host").join(id);
        // An agent's paths have their links resolved, and are compared with its directory.
        private_dir(&dir)
            .and_then(|()| dir.canonicalize())
            .map_err(|source| HomeError::Create { dir, source })
    }

    pub fn at(dir: &Path) -> Self {
        Self { config: dir.into(), state: dir.into(), cache: dir.join("cache") }
    }

    /// The config, state and cache folders.
    pub fn dirs(&self) -> [&Path; 3] {
        [&self.config, &self.state, &self.cache]
    }

    pub fn from_dirs([config, state, cache]: [PathBuf; 3]) -> Self {
        Self { config, state, cache }
    }

    /// Creates the folders, with access for their owner only.
    pub fn create(&self) -> Result<(), HomeError> {
        let dirs = [
            &self.config,
            &self.state,
            &self.cache,
            &self.plugins(),
            &self.policies(),
            &self.worktrees(),
        ];
        for dir in dirs {
            // ROUSE_HOME may name a folder that has other uses. Its mode then stays as it is.
            let is_shared = *dir == self.config && *dir == self.state && self.has_unrelated_files();
            if !is_shared {
                private_dir(dir)
                    .map_err(|source| HomeError::Create { dir: dir.clone(), source })?;
            }
        }
        Ok(())
    }

    fn has_unrelated_files(&self) -> bool {
        let ours = [
            "cache",
            "checks",
            "config.",
            "environments",
            "plugins",
            "policies",
            "rouse.",
            "state.",
            "worktrees",
        ];
        let mut names =
            self.state.read_dir().into_iter().flatten().flatten().map(|it| it.file_name());
        names.any(|name| {
            !ours.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
        })
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn plugins(&self) -> PathBuf {
        self.config.join("plugins")
    }

    pub fn policies(&self) -> PathBuf {
        self.config.join("policies")
    }

    pub fn store(&self) -> PathBuf {
        self.state.join("state.redb")
    }

    /// The socket is beside the store, not in `XDG_RUNTIME_DIR`: cron has no such variable, and
    /// that folder is removed at logout.
    pub fn socket(&self) -> PathBuf {
        self.state.join("rouse.sock")
    }

    /// The file that the daemon keeps locked while it runs.
    pub fn lock(&self) -> PathBuf {
        self.state.join("rouse.lock")
    }

    /// Locked for as long as any git of a daemon lives.
    pub fn git_lock(&self) -> PathBuf {
        self.state.join("rouse.git.lock")
    }

    /// The journals of the merges and rollbacks that are under way.
    pub fn file_journals(&self) -> PathBuf {
        self.state.join("state.changes")
    }

    /// The folder for the web page's paired browsers, and the addresses of its servers.
    pub fn web(&self) -> PathBuf {
        self.state.join("state.web")
    }

    pub fn log(&self) -> PathBuf {
        self.state.join("rouse.log")
    }

    pub fn worktrees(&self) -> PathBuf {
        self.state.join("worktrees")
    }

    /// The folder for the variables that callers gave their threads and jobs.
    pub fn environments(&self) -> PathBuf {
        self.state.join("environments")
    }

    /// The folder with the socket of each live supervisor.
    pub fn supervisors(&self) -> PathBuf {
        self.state.join("rouse.supervisors")
    }

    pub fn supervisor_socket(&self, id: &str) -> PathBuf {
        self.supervisors().join(id)
    }

    /// The folder for files that agents are given. Each start of the daemon clears all but those of
    /// live supervisors.
    pub fn agent_files(&self) -> PathBuf {
        self.cache.join("agents")
    }

    /// The folder with a link to each backup that is being written.
    pub fn backup_drafts(&self) -> PathBuf {
        self.cache.join("backups")
    }

    /// The folder in which a thread's agent reads its attachments. The store has the originals.
    pub fn attachments(&self, thread_key: &str) -> PathBuf {
        self.cache.join("attachments").join(thread_key)
    }

    /// The folder for files that can be regenerated.
    pub fn cache(&self) -> &Path {
        &self.cache
    }
}

/// Replaces a leading `~` with the user's home directory.
pub fn expand_tilde(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.components().chain(rest.components()).collect(),
        _ => path.into(),
    }
}

/// Makes `dir` if need be, and closes it to everyone but its owner.
pub fn private_dir(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    if dir.metadata()?.permissions().mode() & 0o077 != 0 {
        std::fs::set_permissions(dir, Permissions::from_mode(0o700))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_home_is_closed_to_others_unless_it_holds_other_things() {
        for (file, mode) in [("config.toml", 0o700), ("notes.txt", 0o755)] {
            let dir = tempfile::tempdir().unwrap();
            std::fs::set_permissions(&dir, Permissions::from_mode(0o755)).unwrap();
            std::fs::write(dir.path().join(file), "").unwrap();
            let home = Home::at(dir.path());
            home.create().unwrap();
            let mode_of = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
            assert_eq!((mode_of(dir.path()), mode_of(&home.worktrees())), (mode, 0o700));
        }
    }
}
