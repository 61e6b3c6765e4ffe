//! A repository with jobs, whose check notes each tree that passes.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;

use rouse_api::method::{GetJob, JobDetails, ListJobs};
use rouse_api::{Job, JobState};
use serde_json::json;

use super::wait::poll;
use super::{FAKE, Repo, Rouse, Turn};

/// Fails while there is a file `broken`.
pub const CHECK: &str = r#"test ! -e broken || { echo "it is broken: $(cat broken)"; exit 7; }"#;

pub struct Backlog<'a> {
    pub rouse: &'a Rouse,
    /// The user's checkout of `main`, with `a.txt` and `b.txt`. It ignores `*.log`.
    pub repo: Repo<'a>,
}

/// A turn of a job's fake agent.
pub struct JobTurn<'a> {
    turn: Turn,
    pub folder: Repo<'a>,
}

impl Rouse {
    /// Makes the repository, and boots the daemon. `settings` follow the project's `check`.
    #[track_caller]
    pub fn backlog(&self, check: &str, settings: &str) -> Backlog<'_> {
        let repo = self.repo(&[("a.txt", "a\n"), ("b.txt", "b\n"), (".gitignore", "*.log\n")]);
        let note = r#"export GIT_INDEX_FILE=~/index.$$; git add -A; git write-tree >>~/passed"#;
        let check = json!(["sh", "-c", format!("({check}) || exit; {note}")]);
        self.configure(&format!("[projects.{}]\ncheck = {check}\n{settings}", json!(repo.dir)));
        self.boot();
        Backlog { rouse: self, repo }
    }
}

impl<'a> Backlog<'a> {
    /// Adds a job for a fake agent, with the prompt `<job NAME>`.
    #[track_caller]
    pub fn add(&self, name: &str, flags: &[&str]) {
        let prompt = format!("<job {name}>");
        let add = ["job", "add", &prompt, "--name", name, "--agent", FAKE];
        assert_eq!(self.rouse.cli(&[&add, flags].concat()).ok().trim(), name);
    }

    /// Adds a job, and waits for its first turn.
    #[track_caller]
    pub fn begin(&self, name: &str, flags: &[&str]) -> JobTurn<'a> {
        self.add(name, flags);
        self.take(name)
    }

    /// Waits for the job's first turn.
    #[track_caller]
    pub fn take(&self, name: &str) -> JobTurn<'a> {
        JobTurn::of(self.rouse, self.rouse.agents.turn(&format!("<job {name}>")))
    }

    #[track_caller]
    pub fn details(&self, name: &str) -> JobDetails {
        self.rouse.call(&GetJob { job_id: name.into() })
    }

    #[track_caller]
    pub fn job(&self, name: &str) -> Job {
        self.details(name).job
    }

    #[track_caller]
    pub fn jobs(&self) -> Vec<Job> {
        self.rouse.call(&ListJobs::default()).jobs
    }

    #[track_caller]
    pub fn await_job(&self, name: &str, state: JobState) -> Job {
        let found = poll(|| Some(self.job(name)).filter(|job| job.state == state));
        let Some(job) = found else { panic!("{name} is not {state}: {:#?}", self.details(name)) };
        job
    }

    /// The jobs on `branch`, oldest first. Asserts that the tree of each has passed the check.
    #[track_caller]
    pub fn landed(&self, branch: &str) -> Vec<String> {
        let format = "--format=%T %(trailers:key=Rouse-Job,valueonly,separator=)";
        let (log, passed) =
            (self.repo.git(&["log", "--reverse", format, branch]), self.notes("passed"));
        let commits = log.lines().filter_map(|line| line.trim().split_once(' '));
        let checked = |(tree, name): (&str, &str)| {
            assert!(passed.iter().any(|it| it == tree), "{name} landed unchecked");
            name.to_owned()
        };
        commits.map(checked).collect()
    }

    /// A file that commands know as `~/NAME`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.rouse.root().join(name)
    }

    /// The whole lines that commands have written to `~/NAME`.
    pub fn notes(&self, name: &str) -> Vec<String> {
        let text = fs::read_to_string(self.file(name)).unwrap_or_default();
        text.split_inclusive('\n')
            .filter_map(|line| Some(line.strip_suffix('\n')?.into()))
            .collect()
    }
}

impl<'a> JobTurn<'a> {
    fn of(rouse: &'a Rouse, turn: Turn) -> Self {
        Self { folder: rouse.repo_at(turn.cwd()), turn }
    }

    /// Writes these files, and ends the turn.
    pub fn write(self, files: &[(&str, &str)]) -> Self {
        files.iter().for_each(|(path, content)| self.folder.write(path, content));
        self.turn.finish("All tests pass.");
        self
    }

    /// Waits for the job to be sent back.
    #[track_caller]
    pub fn next(&self, backlog: &Backlog<'a>) -> Self {
        Self::of(backlog.rouse, backlog.rouse.agents.turn_after(&self.turn))
    }
}

impl Deref for JobTurn<'_> {
    type Target = Turn;

    fn deref(&self) -> &Turn {
        &self.turn
    }
}
