//! Confines a program with bubblewrap.
//!
//! A [`Sandbox`] says what the program may touch, and travels as an argument of `rouse __sandbox`.
//! That process has the program's environment, turns the description into mounts, and runs `bwrap`.

mod agent_folder;
mod launch;
mod mounts;

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::agent_folder::AgentFolder;
pub use self::launch::main;
use crate::process::this_program;

pub const SUBCOMMAND: &str = "__sandbox";

/// What a confined program may touch. Everything else is read-only, and the temporary folders are
/// private. All paths are absolute, and the rule of the longest one applies.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    /// The folders that it works in. It is an error if one is missing, or has become a link.
    pub work: Vec<String>,
    /// What the user lets it write, sockets included. A missing one is made, as a folder.
    pub write: Vec<String>,
    /// What it can read and not write, even inside a hidden or a writable folder. A socket stays
    /// open only if it is named itself.
    pub read: Vec<String>,
    /// What it can neither change nor create. A folder's name ends in a slash.
    pub protect: Vec<String>,
    /// What it can't read.
    pub hide: Vec<String>,
    /// Files, each with the read-only file that is shown in its place.
    pub replace: Vec<(String, String)>,
    pub agent_folders: Vec<AgentFolder>,
    /// See [`Sandbox::stamped`].
    pub inodes: Vec<Option<u64>>,
}

impl Sandbox {
    /// Notes which files are guarded. One that is made or replaced later escapes its mount, and
    /// this makes the next sandbox differ from the running one.
    pub fn stamped(self) -> Self {
        let inode = |path: &String| std::fs::metadata(path).ok().map(|it| it.ino());
        Self { inodes: self.hide.iter().chain(&self.protect).map(inode).collect(), ..self }
    }

    /// The words that go between [`this_program`] and the command to confine.
    pub fn args(&self) -> [String; 2] {
        [SUBCOMMAND.into(), serde_json::to_string(self).expect("a sandbox is plain data")]
    }
}

/// Like [`shim_command`](crate::process::shim_command), inside `sandbox` if there is one.
pub fn command(sandbox: Option<&Sandbox>, program: impl Into<OsString>) -> tokio::process::Command {
    let Some(sandbox) = sandbox else { return crate::process::shim_command(program.into()) };
    let mut command = crate::process::shim_command(this_program());
    command.args(sandbox.args()).arg(program.into());
    command
}

/// Runs this program in an empty sandbox, if bubblewrap is installed. An error names the cause and
/// the cure.
pub fn probe() -> Option<std::io::Result<()>> {
    which::which("bwrap").is_ok().then(run_empty)
}

fn run_empty() -> std::io::Result<()> {
    let program = crate::process::installed_program();
    let mut probe = std::process::Command::new(&program);
    probe.args(Sandbox::default().args()).arg(&program).arg("--version").current_dir("/");
    let output = probe.output()?;
    let cause = || std::io::Error::other(String::from_utf8_lossy(&output.stderr).trim());
    output.status.success().then_some(()).ok_or_else(cause)
}

/// Why a program was not started.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(
        "bubblewrap is not installed: there is no `bwrap` on the PATH. Install the package \
         `bubblewrap`, which needs Linux"
    )]
    NotInstalled,
    #[error(
        "bubblewrap could not start the program. If it may not make a user namespace, allow that: \
         on Ubuntu with an AppArmor profile for bwrap, elsewhere with the sysctl \
         user.max_user_namespaces. `rouse doctor` tests it"
    )]
    Blocked,
    #[error("{} is no longer a plain folder. Put it back, or start a new thread", .0.display())]
    Moved(PathBuf),
    #[error(
        "it could write to your whole home folder through {}. Work in a project's folder, and \
         name smaller ones in `sandbox_write`",
        .0.display()
    )]
    HoldsHome(PathBuf),
    #[error("{} is hidden, so it can't be written. Take it out of `sandbox_write`", .0.display())]
    WritesHidden(PathBuf),
    #[error(
        "the link {} is where an agent could point it anywhere. Name its target in `sandbox_write`",
        .0.display()
    )]
    WritableLink(PathBuf),
    #[error("can't make {}: {cause}", path.display())]
    Create { path: PathBuf, cause: std::io::Error },
    #[error("its description is not valid: {0}")]
    Description(#[from] serde_json::Error),
    #[cfg(target_os = "linux")]
    #[error("can't close the abstract sockets to it: {0}")]
    Landlock(#[from] landlock::RulesetError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// Makes a folder for its owner alone, unless something is there.
fn make_folder(path: &std::path::Path) -> Result<(), Error> {
    use std::os::unix::fs::DirBuilderExt;
    if path.exists() {
        return Ok(());
    }
    let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.map_err(|cause| Error::Create { path: path.into(), cause })
}
