//! The sandbox's guarantees, tried by an agent that runs the tests' shell scripts.

mod files;
mod git;
mod real;
mod threads;

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::json;

use crate::harness::{Repo, Rouse, installed_tool, shell_prompt as prompt, skip};

/// The bubblewrap that `scripts/install-bubblewrap` made, or the machine's, if it can run here.
static BWRAP: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let works = |program: &PathBuf| {
        let args = "--unshare-user --unshare-pid --ro-bind / / --proc /proc true".split(' ');
        Command::new(program).args(args).output().is_ok_and(|output| output.status.success())
    };
    installed_tool("bubblewrap/bin/bwrap").into_iter().chain(which::which("bwrap")).find(works)
});

/// Puts bubblewrap on the test's PATH, or reports the test as skipped.
pub fn allow_bwrap(rouse: &Rouse) -> Option<()> {
    let Some(program) = &*BWRAP else { return skip("bubblewrap is missing or blocked") };
    std::os::unix::fs::symlink(program, rouse.bin().join("bwrap")).unwrap();
    Some(())
}

/// A daemon, with a repository and the agent `sh`.
struct Confined(Rouse);

impl Deref for Confined {
    type Target = Rouse;

    fn deref(&self) -> &Rouse {
        &self.0
    }
}

impl Confined {
    /// `settings` are the project's.
    fn start(settings: &str) -> Option<Self> {
        let rouse = Self::without_bwrap(settings);
        allow_bwrap(&rouse).map(|()| rouse)
    }

    fn without_bwrap(settings: &str) -> Self {
        let rouse = Self(Rouse::unstarted());
        ["grep", "ln", "ls"].into_iter().for_each(|name| rouse.allow_program(name));
        rouse.put(".gitconfig", "[user]\nname = Agent\nemail = agent@example.com\n");
        rouse.repo(&[("a.txt", "a\n"), ("sub/b.txt", "b\n"), (".gitignore", "*.log\n")]);
        rouse.set_project(settings);
        rouse.boot();
        rouse
    }

    fn set_project(&self, settings: &str) {
        let (agent, dir) = (self.shell_agent(), json!(self.work()));
        self.configure(&format!(
            "{agent}[projects.{dir}]\nagent = 'sh'\nmode = 'full-access'\n{settings}"
        ));
    }

    /// Writes a file below the user's home.
    fn put(&self, path: &str, content: &str) {
        self.repo_at(self.root()).write(path, content);
    }

    fn has(&self, path: &str) -> bool {
        fs::symlink_metadata(self.root().join(path)).is_ok()
    }

    fn project(&self) -> Repo<'_> {
        self.repo_at(self.work())
    }

    /// The working directory of the thread with that name.
    #[track_caller]
    fn folder(&self, name: &str) -> Repo<'_> {
        self.repo_at(self.record(name)["cwd"].as_str().unwrap())
    }

    #[track_caller]
    fn record(&self, name: &str) -> serde_json::Value {
        let shown = self.cli(&["show", name, "--json"]).ok();
        shown.parse::<serde_json::Value>().unwrap()["thread"].take()
    }

    /// Runs `script` as the first turn of a new thread, and returns what it printed.
    #[track_caller]
    fn first(&self, name: &str, flags: &str, script: &str) -> String {
        let prompt = prompt(script);
        let words = ["run", &prompt, "--name", name].into_iter().chain(flags.split_whitespace());
        self.cli(&Vec::from_iter(words)).ok().trim().into()
    }

    #[track_caller]
    fn next(&self, name: &str, script: &str) -> String {
        self.cli(&["send", name, &prompt(script), "--wait"]).ok().trim().into()
    }
}

/// A script that prints each of `commands` that succeeds.
fn those_that_work(commands: &[&str]) -> String {
    let quoted = |command: &str| format!("'{}'", command.replace('\'', r"'\''"));
    let line = |it: &&str| format!("if ({it}) >/dev/null 2>&1; then echo {}; fi\n", quoted(it));
    commands.iter().map(line).collect()
}

/// Asserts that in a new thread all of `allowed` succeed, and none of `refused`.
#[track_caller]
fn assert_confines(rouse: &Confined, name: &str, flags: &str, allowed: &[&str], refused: &[&str]) {
    let script = those_that_work(&[refused, allowed].concat());
    assert_eq!(rouse.first(name, flags, &script), allowed.join("\n"));
}
