//! A scratch git repository.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Rouse, Running};

/// A folder in which to edit files and run git, as the user or an agent would.
#[derive(Clone)]
pub struct Repo<'a> {
    rouse: &'a Rouse,
    pub dir: PathBuf,
}

impl Rouse {
    /// Makes [`Rouse::work`] a repository, with these files in one commit on `main`.
    #[track_caller]
    pub fn repo(&self, files: &[(&str, &str)]) -> Repo<'_> {
        let repo = self.repo_at(self.work());
        repo.git(&["init", "--initial-branch=main"]);
        for (path, content) in files {
            repo.write(path, content);
        }
        repo.commit("Start");
        repo
    }

    /// A folder that is there already, such as a thread's worktree.
    pub fn repo_at(&self, dir: impl Into<PathBuf>) -> Repo<'_> {
        Repo { rouse: self, dir: dir.into() }
    }
}

impl Repo<'_> {
    /// Asserts that git succeeds, and returns what it printed. Only this git has an identity: the
    /// daemon's must do without.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let mut git = self.rouse.program("git");
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
        Running::spawn(git.args(args).current_dir(&self.dir)).finish().ok()
    }

    #[track_caller]
    pub fn commit(&self, message: &str) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "--message", message]);
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.dir.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// `None` if there is no such file.
    pub fn read(&self, path: impl AsRef<Path>) -> Option<String> {
        fs::read_to_string(self.dir.join(path)).ok()
    }
}
