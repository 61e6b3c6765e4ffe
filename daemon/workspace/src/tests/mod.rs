//! Stories on scratch repositories, with the `git` that is on the PATH.

mod archives;
mod checkpoints;
mod merges;
mod rollbacks;
mod worktrees;

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::*;

/// A repository whose one commit has `a.txt`, with lines 1 to 20, and a `.gitignore` for `*.log`.
struct World {
    root: PathBuf,
    project: PathBuf,
    spaces: Workspaces,
    _dir: TempDir,
}

impl World {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let root = dir.path().canonicalize().unwrap();
        sh(&root, "git init -q -b main project");
        let project = root.join("project");
        sh(&project, "seq 20 >a.txt; echo '*.log' >.gitignore; git add -A; git commit -qm Start");
        Self { spaces: Workspaces::new(&Home::at(&root.join("home"))), root, project, _dir: dir }
    }

    fn sh(&self, script: &str) -> String {
        sh(&self.project, script)
    }

    fn shared(&self) -> Place {
        let cwd = self.project.clone();
        Place { key: "shared".into(), name: "shared".into(), cwd, path: None, worktree: None }
    }

    /// A worktree thread that has not started.
    fn place(&self, key: &str, name: &str) -> Place {
        let folder = self.root.join("home/worktrees").join(key);
        let worktree = Worktree {
            folder: folder.clone(),
            origin: self.project.clone(),
            project: self.project.clone(),
            base: Some(self.sh("git rev-parse HEAD")),
        };
        Place {
            key: key.into(),
            name: name.into(),
            cwd: folder,
            path: None,
            worktree: Some(worktree),
        }
    }

    async fn worktree(&self, name: &str) -> Place {
        let place = self.place(name, name);
        self.spaces.ensure(&place).await.unwrap();
        place
    }

    async fn child(&self, parent: &Place) -> Place {
        let mut place = self.place("child", &format!("{}/1", parent.name));
        let worktree = place.worktree.as_mut().unwrap();
        (worktree.origin, worktree.base) = (parent.cwd.clone(), None);
        self.spaces.ensure(&place).await.unwrap();
        place
    }

    /// A run in which the agent does what `script` does.
    async fn turn(&self, place: &Place, run: u32, script: &str) {
        self.spaces.checkpoint(place, run, When::Before).await.unwrap();
        sh(&place.cwd, script);
        self.spaces.checkpoint(place, run, When::After).await.unwrap();
    }

    async fn changed(&self, place: &Place, run: Option<u32>) -> Vec<String> {
        self.spaces.diff(place, run).await.unwrap().files
    }

    /// All that is the user's alone.
    fn git_state(&self) -> String {
        self.sh("cksum .git/index .git/HEAD; git rev-parse main; git stash list")
    }

    /// A PATH whose `git` runs `script` first.
    fn path_with_git(&self, script: &str) -> Option<String> {
        let (bin, real) = (self.root.join("bin"), which::which("git").unwrap());
        std::fs::create_dir_all(&bin).unwrap();
        let text = format!("#!/bin/sh\n{script}\nexec {} \"$@\"\n", real.display());
        // Written by another process: a file that we had open could be busy when it is run.
        std::fs::write(bin.join("text"), text).unwrap();
        sh(&bin, "cp text git; chmod +x git");
        Some(format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()))
    }
}

fn sh(dir: &Path, script: &str) -> String {
    let prelude = "edit() { sed \"$1\" \"$2\" >\"$2.new\"; mv \"$2.new\" \"$2\"; }";
    let mut command = Command::new("sh");
    command.args(["-ec", &format!("{prelude}\n{script}")]).current_dir(dir);
    for name in rouse_os::process::GIT_LOCAL {
        command.env_remove(name);
    }
    for who in ["AUTHOR", "COMMITTER"] {
        command.env(format!("GIT_{who}_NAME"), "Test");
        command.env(format!("GIT_{who}_EMAIL"), "test@example.com");
    }
    let output = command.env("GIT_CONFIG_GLOBAL", "/dev/null").output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().into()
}

/// Every file's name, kind and content.
fn contents(dir: &Path) -> Vec<(PathBuf, String, Vec<u8>)> {
    fn walk(top: &Path, dir: &Path, found: &mut Vec<(PathBuf, String, Vec<u8>)>) {
        for path in dir.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let (name, about) = (path.strip_prefix(top).unwrap(), path.symlink_metadata().unwrap());
            if about.is_symlink() {
                found.push((name.into(), format!("{:?}", path.read_link().unwrap()), Vec::new()));
            } else if about.is_file() && !name.ends_with(".git") {
                let kind = format!("{:o}", about.permissions().mode() & 0o100);
                found.push((name.into(), kind, std::fs::read(&path).unwrap()));
            } else if !name.ends_with(".git") {
                walk(top, &path, found);
            }
        }
    }
    let mut found = Vec::new();
    walk(dir, dir, &mut found);
    found.sort();
    found
}

const AWKWARD_BEFORE: &str =
    "mkdir dir; echo 1 >dir/inner; echo 2 >file; echo 3 >tool; echo 4 >gone
    ln -s dir link; printf '\\0\\1' >blob; seq 100 >moved; git add -A; git commit -qm More";
/// Swaps of kind, a mode, binary content, a rename and odd names.
const AWKWARD: &str = "rm -r dir file link gone; echo 5 >dir; mkdir file link; echo 6 >file/inner
    echo 7 >link/inner; chmod +x tool; printf '\\0\\2' >blob; ln -s /nowhere dangling; mv moved there
    for name in '-rf' ':(top)x' 'a b' '*' 'né\"' 'two
lines'; do echo odd >\"./$name\"; done
    [ $(uname) != Linux ] || echo odd >\"$(printf 'bad\\377')\"";

#[test]
fn its_futures_can_move_between_threads() {
    fn sendable(_: impl Send) {}
    let world = World::new();
    let (spaces, place) = (&world.spaces, &world.shared());
    sendable((spaces.ensure(place), spaces.set_up(place, &[]), spaces.retire(place)));
    sendable((spaces.checkpoint(place, 1, When::After), spaces.diff(place, None)));
    sendable((spaces.merge(place), spaces.rollback(place, &[]), spaces.forget(place, None)));
    sendable(resolve_base(&place.cwd, "HEAD", None));
}
