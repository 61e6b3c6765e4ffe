//! Keeps the user's filters and merge drivers from running what a sandboxed agent wrote.
//!
//! The agent's `.gitattributes` picks them, and their commands may be scripts among its files. A
//! filter can't be left out, since it may be what encrypts a file, so it is confined.

use rouse_os::process::installed_program;

use super::{Grants, around};
use crate::git::{Git, PLAIN_MERGE};
use crate::listing::fields;
use crate::repository::{shared_git_dir, utf8_path};
use crate::{Result, cannot};

/// The commands that convert no file and merge nothing.
const WITHOUT_FILTERS: &str = "commit-tree config diff-tree for-each-ref log ls-tree merge-base \
    mktree pack-objects rev-list rev-parse symbolic-ref unpack-objects update-ref";

pub fn may_run_in(subcommand: &str) -> bool {
    !WITHOUT_FILTERS.split(' ').any(|known| known == subcommand)
}

/// The settings that take the place of the user's, as names and values.
pub async fn overrides(git: &Git, hidden: &[String]) -> Result<Vec<(String, String)>> {
    let names = r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver)$";
    let listing = git.command(&["config", "-z", "--get-regexp", names]).output().await?.stdout;
    let mut settings = Vec::new();
    for setting in fields(&listing).map(String::from_utf8_lossy) {
        let Some((name, line)) = setting.split_once('\n').filter(|it| !it.1.is_empty()) else {
            continue;
        };
        let line = match name.rsplit('.').next() {
            Some("driver") => PLAIN_MERGE.into(),
            Some("process") => confined(git, hidden, line)?,
            // Git puts the quoted path in place of `%f`, which is safe only outside other quotes.
            _ => confined(git, hidden, &line.replace("%f", "\"$1\""))?.replace('%', "%%") + " %f",
        };
        settings.push((name.into(), line));
    }
    Ok(settings)
}

/// A shell line that runs `line` where it can write only to the store of Git LFS.
fn confined(git: &Git, hidden: &[String], line: &str) -> Result<String> {
    let lfs = shared_git_dir(&git.dir)?.join("lfs");
    let write = if line.contains("git-lfs") { vec![utf8_path(&lfs)?] } else { Vec::new() };
    let sandbox = around(git, Grants { write, hide: hidden.into() })?;
    let (program, [subcommand, description]) = (utf8_path(&installed_program())?, sandbox.args());
    let words = [&*program, &subcommand, &description, "/bin/sh", "-c", line, "sh"];
    let quoted = shlex::try_join(words).map_err(std::io::Error::other);
    quoted.map_err(cannot("confine a filter of", &git.dir))
}
