//! A night's work in a repository: worktrees, checkpoints, budgets, notices and the live view.
//!
//! With fake agents, the test edits the files itself. Git's own corners are tested
//! in `daemon/workspace`.

mod budgets;
mod checkpoints;
mod files;
mod forks;
mod listing;
mod messages;
mod notices;
mod overnight;
mod spend;
mod top;
mod worktrees;

use std::fs;

use rouse_api::{Isolation, Status};
use serde_json::{Value, json};

use crate::harness::{Repo, Rouse, Run, Thread, unique, until_eq};

/// Twenty lines, with one of them replaced by each of `edits`.
fn lines(edits: &[(usize, &str)]) -> String {
    let mut lines: Vec<_> = (0..20).map(|n| format!("line {n}\n")).collect();
    for &(at, text) in edits {
        lines[at] = format!("{text}\n");
    }
    lines.concat()
}

/// A repository with `a.txt`, in which `*.log` is ignored.
fn project(rouse: &Rouse) -> Repo<'_> {
    rouse.repo(&[("a.txt", &lines(&[])), (".gitignore", "*.log\n")])
}

/// Config for the project in [`Rouse::work`].
fn settings(rouse: &Rouse, settings: &str) -> String {
    format!("[projects.{}]\n{settings}\n", json!(rouse.work()))
}

#[track_caller]
fn named<'a>(rouse: &'a Rouse, name: &str, isolation: Isolation) -> Thread<'a> {
    rouse.thread_with(|thread| {
        thread.name = Some(name.into());
        thread.isolation = Some(isolation);
    })
}

fn folder<'a>(thread: &Thread<'a>) -> Repo<'a> {
    thread.rouse.repo_at(thread.cwd())
}

/// One turn, in which the agent writes these files.
#[track_caller]
fn edit<'a>(thread: &Thread<'a>, files: &[(&str, &str)]) -> Run<'a> {
    let (run, turn) = thread.begin(&format!("<{}>", unique("edit")));
    for (path, content) in files {
        folder(thread).write(path, content);
    }
    turn.finish("edited");
    run.await_status(Status::Completed);
    run
}

/// The git state that Rouse must never change.
fn git_state(repo: &Repo) -> [String; 4] {
    let asked: [&[&str]; 4] =
        [&["ls-files", "--stage"], &["symbolic-ref", "HEAD"], &["log", "main"], &["stash", "list"]];
    asked.map(|args| repo.git(args))
}

/// A notify command that records its input.
pub struct Notifier<'a>(pub &'a Rouse);

impl Notifier<'_> {
    pub fn config(&self) -> String {
        let append = r#"echo "$(cat)" >>"$0""#;
        format!(
            "[notify]\ncommand = {}\n",
            json!(["sh", "-c", append, self.0.root().join("notices")])
        )
    }

    pub fn notices(&self) -> Vec<Value> {
        let text = fs::read_to_string(self.0.root().join("notices")).unwrap_or_default();
        let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Waits until exactly these were sent, each as `EVENT NAME`.
    #[track_caller]
    fn await_notices(&self, wanted: &[&str]) {
        let brief = |notice: &Value| format!("{} {}", notice["event"], notice["name"]);
        until_eq("the notices", wanted, || {
            self.notices().iter().map(|notice| brief(notice).replace('"', "")).collect::<Vec<_>>()
        });
    }
}
