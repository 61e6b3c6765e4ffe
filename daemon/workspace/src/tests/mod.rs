//! Stories on scratch repositories, with the `git` that is on the PATH.

mod archives;
mod bases;
mod checkpoints;
mod copies;
mod exactness;
mod generated;
mod landing;
mod merges;
mod rollbacks;
mod worktrees;

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rouse_core::model::{Location, Worktree};
use rouse_core::{Repository, ThreadNo};

use super::*;

/// A repository whose one commit has `a.txt`, with lines 1 to 20, and a `.gitignore` for `*.log`.
struct World {
    root: PathBuf,
    project: PathBuf,
    workspaces: Workspaces,
    _dir: TempDir,
}

impl World {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let root = dir.path().canonicalize().unwrap();
        sh(&root, "git init -q -b main project");
        let project = root.join("project");
        sh(&project, "seq 20 >a.txt; echo '*.log' >.gitignore; git add -A; git commit -qm Start");
        Self {
            workspaces: Workspaces::new(&Home::at(&root.join("home"))),
            root,
            project,
            _dir: dir,
        }
    }

    fn sh(&self, script: &str) -> String {
        sh(&self.project, script)
    }

    fn shared(&self) -> Location {
        Location::new(ThreadNo(1), "shared".into(), "shared".into(), text(&self.project))
    }

    /// A worktree thread that has not started.
    fn location(&self, key: &str, name: &str) -> Location {
        let (folder, project) = (self.root.join("home/worktrees").join(key), text(&self.project));
        let mut worktree = Worktree::new(text(&folder), project.clone(), project);
        worktree.base = Some(self.sh("git rev-parse HEAD"));
        let location = Location::new(ThreadNo(1), key.into(), name.into(), text(&folder));
        Location { worktree: Some(worktree), ..location }
    }

    async fn worktree(&self, name: &str) -> Location {
        let location = self.location(name, name);
        self.workspaces.ensure(&location).await.unwrap();
        location
    }

    async fn child(&self, parent: &Location) -> Location {
        let mut location = self.location("child", &format!("{}/1", parent.name));
        let worktree = location.worktree.as_mut().unwrap();
        (worktree.origin, worktree.base) = (parent.cwd.clone(), None);
        self.workspaces.ensure(&location).await.unwrap();
        location
    }

    /// A run in which the agent does what `script` does.
    async fn turn(&self, location: &Location, run: u32, script: &str) {
        self.workspaces.checkpoint(location, run, When::Before).await.unwrap();
        sh(&location.cwd, script);
        self.workspaces.checkpoint(location, run, When::After).await.unwrap();
    }

    async fn changed(&self, location: &Location, run: Option<u32>) -> Vec<String> {
        self.workspaces.diff(location, run).await.unwrap().files
    }

    /// The user's index, HEAD, branch and stash, which no operation may change.
    fn git_state(&self) -> String {
        self.sh("cksum .git/index .git/HEAD; git rev-parse main; git stash list")
    }

    /// Attributes for each way in which git changes a file. `big` keeps content as Git LFS does.
    fn with_filters(&self) {
        self.sh(r#"mkdir -p ../big; cd ../big; big=$PWD; cd ../project
            git config filter.strip.clean 'sed /^output/d'; git config merge.ours.driver true
            git config filter.big.clean "cat >$big/\$\$; id=\$(git hash-object --stdin <$big/\$\$); mv $big/\$\$ $big/\$id; echo \$id"
            git config filter.big.smudge "cat $big/\$(cat)"; git config filter.big.required true
            printf '*.%s\n' 'nb filter=strip' 'big filter=big' 'auto text=auto' 'crlf text eol=crlf' \
                'ours merge=ours' >.gitattributes
            git add .gitattributes; git commit -qm Attributes --allow-empty"#);
    }

    /// A PATH whose `git` runs `script` first.
    fn path_with_git(&self, script: &str) -> Option<String> {
        let (bin, real) = (self.root.join("bin"), which::which("git").unwrap());
        std::fs::create_dir_all(&bin).unwrap();
        let wrapper = format!("#!/bin/sh\n{script}\nexec {} \"$@\"\n", real.display());
        // Written by another process: a file that we had open could be busy when it is run.
        std::fs::write(bin.join("text"), wrapper).unwrap();
        sh(&bin, "cp text git; chmod +x git");
        Some(format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()))
    }
}

fn text(path: &Path) -> String {
    utf8_path(path).unwrap()
}

fn cwd(location: &Location) -> &Path {
    Path::new(&location.cwd)
}

fn sh(dir: impl AsRef<Path>, script: &str) -> String {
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
    let (workspaces, location) = (&world.workspaces, &world.shared());
    sendable((
        workspaces.ensure(location),
        workspaces.set_up(location, &[]),
        workspaces.retire(location),
    ));
    sendable((workspaces.checkpoint(location, 1, When::After), workspaces.diff(location, None)));
    sendable((
        workspaces.merge(location),
        workspaces.rollback(location, &[], &[]),
        workspaces.forget(location, None),
    ));
    sendable(resolve_base(cwd(location), "HEAD", Default::default()));
}
