//! A job, and what is kept for each project that has jobs.

use rouse_api::{JobState, LandMode, ModelSelection, Usd};
use serde::{Deserialize, Serialize};

use super::Thread;
use super::codec::stored_as_is;
use crate::{JobNo, JobSettings, ThreadNo};

stored! {
    /// The commit that a job's work builds on.
    JobBase {
        /// The branch's short name.
        target: String,
    } if_set {
        /// The commits of the jobs that it comes after. The base must hold the work of each.
        after: Vec<String>,
        /// One of those is only on a branch. The base is then their merge, not the target's tip.
        stacked: bool,
    }
}

stored! {
    /// One commit with all of a job's changes.
    Candidate {
        commit: String,
        parent: String,
        /// Identifies the worktree's files that it was made from, so that an edit can be noticed.
        source: String,
    } if_set {}
}

stored! {
    /// Its prompt, history and last check have rows of their own, so that open work stays small.
    Job {
        no: JobNo,
        name: String,
        title: String,
        /// The repository's main working tree.
        project: String,
        /// `after` and `stacked` are set when it starts.
        base: JobBase,
        /// The key of its [`Template`].
        template: JobNo,
        /// The agent, then its fallbacks.
        agents: Vec<ModelSelection>,
        stage: Stage,
        created_at: u64,
        /// When it entered its state.
        updated_at: u64,
    } if_set {
        key: Option<String>,
        priority: i32,
        after: Vec<Dependency>,
        /// How many of `after` have not succeeded.
        unmet: u32,
        overrides: Overrides,
        /// Those of its template, so that its admission needs no read.
        hosts: Vec<String>,

        thread: Option<ThreadNo>,
        /// The threads of its reviews, oldest first.
        reviewers: Vec<ThreadNo>,
        started_at: Option<u64>,
        /// Spent by those of its threads that have been deleted.
        spent: Spent,
        fixes: u32,
        /// The number of its latest operation.
        operations: u32,
        /// How many rows its history has had.
        history: u32,

        /// Its place in the merge queue, while it is there.
        queued: u64,
        /// Its agent's last turn completed, so a retry checks the work and does not continue it.
        work_complete: bool,
        /// How often in a row its candidate no longer fitted when it was to land.
        stale: u32,
        candidate: Option<Candidate>,
        size: ChangeSize,
        /// The command of its latest check, until that passes.
        checking: Vec<String>,
        /// The command that `candidate` has passed. It is empty if there was no check to run.
        passed: Option<Vec<String>>,
        /// A person has said yes to the thread's work as it is.
        approved: bool,
        /// The reviewer has.
        reviewed: bool,
        publish: Option<Publish>,
    }
}

stored! {
    /// What some threads have spent together.
    #[derive(Default, Copy)]
    Spent {} if_set {
        tokens: u64,
        cost: Option<Usd>,
        unpriced_tokens: u64,
    }
}

impl Spent {
    pub fn by(thread: &Thread) -> Self {
        Self {
            tokens: thread.tokens,
            cost: thread.cost,
            unpriced_tokens: thread.tokens.saturating_sub(thread.priced_tokens),
        }
    }

    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_add(other.tokens),
            cost: self.cost.into_iter().chain(other.cost).reduce(Usd::plus),
            unpriced_tokens: self.unpriced_tokens.saturating_add(other.unpriced_tokens),
        }
    }
}

stored! {
    Dependency {
        no: JobNo,
        name: String,
    } if_set {}
}

stored! {
    /// A job's own settings, which come before its project's.
    #[derive(Default)]
    Overrides {} if_set {
        land: Option<LandMode>,
        /// A line for `sh -c`.
        check: Option<String>,
        fixes: Option<u32>,
        /// Empty for no reviewer.
        reviewer: Option<String>,
        allow_empty: bool,
    }
}

stored! {
    #[derive(Default, Copy)]
    ChangeSize {} if_set {
        files: u32,
        insertions: u64,
        deletions: u64,
    }
}

/// The core decides by this. Clients see the coarser [`JobState`].
///
/// ```text
/// Pending ─> Working ─> Queued ─> Making ─> Checking ─> Passed ─> Landing ─> Landed, Done
///               ^         ^         │          │          │
///               │         └─────── Behind <────┤          ├─> Reviewing ─┐
///               └────── Returning <────────────┘          └─> Waiting ───┴─> Queued
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// It has not started: it is blocked or ready.
    Pending,
    Working {
        /// Its agent waits for a person, so it has given up its place in `max_jobs`.
        asking: bool,
    },
    /// It is in the merge queue, and waits for a check slot.
    Queued,
    Making,
    Checking,
    /// Its candidate has passed, and waits for those ahead to land.
    Passed,
    /// It conflicted, or `failed` its check, on top of the candidate of `ahead`. Whether that is
    /// its own fault is known once that one has left the queue.
    Behind {
        ahead: JobNo,
        failed: bool,
    },
    /// The target is being merged into its worktree, before it is sent back.
    Returning(Return),
    /// The branch is being moved. Nothing may change the job until the outcome is known.
    Landing {
        on_branch: bool,
    },
    Reviewing,
    /// It waits for a person.
    Waiting {
        why: Wait,
        /// The rest of a sentence, or the agent's last words.
        detail: String,
    },
    Landed,
    Done,
    Failed {
        /// The rest of a sentence.
        cause: String,
    },
    Cancelled,
}

/// Why a job goes back to its agent with the target merged in.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Return {
    FailedCheck,
    Conflict,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// `land = "ask"`.
    Ask,
    Gate,
    NoVerdict,
    Empty,
    Stopped,
    /// A conflict with no markers, which the agent left untouched.
    Unresolved,
    Obstacle,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Publish {
    Running,
    Published,
    Failed(String),
}

stored_as_is!(JobNo, Stage, Publish);

impl Stage {
    /// Whether another job's candidate may be made on top of this one's.
    pub fn may_be_in_train(&self) -> bool {
        matches!(self, Self::Making | Self::Checking | Self::Passed | Self::Landing { .. })
    }
}

impl Job {
    pub fn is_asking(&self) -> bool {
        self.stage == Stage::Working { asking: true }
    }

    pub fn needs_review(&self, settings: &JobSettings) -> bool {
        !self.reviewed && !self.approved && self.reviewer(settings).is_some()
    }

    pub fn state(&self) -> JobState {
        match self.stage {
            Stage::Pending if self.unmet > 0 => JobState::Blocked,
            Stage::Pending => JobState::Ready,
            Stage::Working { .. } => JobState::Working,
            Stage::Queued
            | Stage::Making
            | Stage::Checking
            | Stage::Passed
            | Stage::Behind { .. }
            | Stage::Returning(_)
            | Stage::Landing { .. } => JobState::Checking,
            Stage::Reviewing => JobState::Reviewing,
            Stage::Waiting { .. } => JobState::WaitingForReview,
            Stage::Landed => JobState::Landed,
            Stage::Done => JobState::Done,
            Stage::Failed { .. } => JobState::Failed,
            Stage::Cancelled => JobState::Cancelled,
        }
    }

    /// Whether it is kept in memory.
    pub fn is_open(&self) -> bool {
        !self.state().is_finished() || self.publish == Some(Publish::Running)
    }

    /// The commit that landed, or that is ready on its branch.
    pub fn commit(&self) -> Option<&String> {
        self.candidate.as_ref().filter(|_| self.state().is_success()).map(|it| &it.commit)
    }

    /// Its check. It is empty if there is none.
    pub fn check(&self, settings: &JobSettings) -> Vec<String> {
        match &self.overrides.check {
            Some(line) => vec!["sh".into(), "-c".into(), line.clone()],
            None => settings.check.clone(),
        }
    }

    pub fn land(&self, settings: &JobSettings) -> LandMode {
        let has_check = self.overrides.check.is_some() || !settings.check.is_empty();
        match self.overrides.land.or(settings.land) {
            // Landing it would also land the work that it is stacked on.
            _ if self.base.stacked => LandMode::Branch,
            Some(mode) => mode,
            None if has_check => LandMode::Auto,
            None => LandMode::Ask,
        }
    }

    pub fn reviewer<'a>(&'a self, settings: &'a JobSettings) -> Option<&'a str> {
        let reviewer = self.overrides.reviewer.as_ref().or(settings.reviewer.as_ref());
        reviewer.map(String::as_str).filter(|reviewer| !reviewer.is_empty())
    }

    pub fn max_fixes(&self, settings: &JobSettings) -> u32 {
        self.overrides.fixes.unwrap_or(settings.max_fixes)
    }
}

stored! {
    /// What the threads of one command's jobs start from. An import shares one.
    Template {
        /// Never registered. Its `cwd` is the folder in which the jobs were added.
        thread: Thread,
        /// The root of the working tree that holds that folder.
        origin: String,
        /// The folder for worktrees.
        worktrees: String,
    } if_set {
        /// How many stored jobs use it.
        users: u32,
    }
}

stored! {
    /// What the jobs of one command, or of one schedule, share.
    Recipe {
        template: Template,
        project: String,
        target: String,
    } if_set {
        after: Vec<String>,
        overrides: Overrides,
    }
}

stored! {
    /// Stays when its job is pruned, so that an import never adds the same item again.
    JobKey {
        job: JobNo,
        name: String,
    } if_set {
        /// The job had landed when it was pruned.
        landed: bool,
    }
}

stored! {
    HistoryEntry {
        at: u64,
        state: JobState,
        text: String,
    } if_set {}
}

stored! {
    CheckRecord {
        command: String,
        commit: String,
        passed: bool,
        status: String,
        output: String,
        at: u64,
    } if_set {}
}

stored! {
    /// The state of one project's backlog.
    #[derive(Default)]
    Project {} if_set {
        paused: bool,
        /// How many jobs have failed since one last succeeded.
        failures: u32,
        /// How many jobs have ended in each way since the user was last told that the backlog had
        /// finished.
        succeeded: u32,
        failed: u32,
        /// A job has started since then.
        at_work: bool,
    }
}

stored! {
    /// What a job's latest candidate changes, for the reviewer and the gate.
    #[derive(Default)]
    Change {} if_set {
        files: Vec<ChangedFile>,
        patch: String,
    }
}

stored! {
    ChangedFile {
        path: String,
    } if_set {
        deleted: bool,
        insertions: u64,
        deletions: u64,
    }
}
