//! What jobs and schedules ask of git and of users' commands, and what they are told.
//!
//! Each effect but [`JobEffect::CancelCheck`] must be answered exactly once, with the input that
//! it names. Any of them may be emitted again after a restart, so each must be safe to repeat.

use rouse_api::{self as api, NewJob, Refusal};

use crate::ids::JobNo;
pub use crate::model::ChangedFile;
use crate::model::{Candidate, JobBase, Location};

/// Identifies one operation of a job, so that a late answer can't be applied to the next one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Operation {
    pub job: JobNo,
    pub number: u32,
}

/// What every operation on a job's files needs.
#[derive(Debug, Clone, PartialEq)]
pub struct JobContext {
    pub operation: Operation,
    pub name: String,
    /// The repository's main working tree.
    pub project: String,
    /// The job's thread, with its worktree.
    pub location: Location,
    pub base: JobBase,
}

#[derive(Debug, Clone, PartialEq)]
pub enum JobEffect {
    /// Makes one commit of all the worktree's changes, and changes no file. Answered with
    /// [`CandidateMade`](crate::input::CandidateMade).
    MakeCandidate {
        job: JobContext,
        /// The candidate ahead in the queue, which is to be its parent. Without one, its parent is
        /// what `job.base` names now.
        onto: Option<String>,
        title: String,
        /// The agent's last words, for the commit's body.
        summary: String,
        /// A reviewer will need the patch.
        with_patch: bool,
        /// A person has said yes, so an untouched conflict with no markers stays as it is.
        accept_unmarked: bool,
    },
    /// Answered with [`Checked`](crate::input::Checked), even if it is cancelled.
    Check {
        job: JobContext,
        commit: String,
        /// Which of the project's check worktrees to use. No other check has it until the answer.
        slot: u32,
        command: Vec<String>,
        timeout_ms: u64,
    },
    /// Kills a check whose result no longer matters.
    CancelCheck(Operation),
    /// Merges what `job.base` names into the worktree, with markers where they conflict. The
    /// thread starts no turn meanwhile. Answered with [`TargetMerged`](crate::input::TargetMerged).
    MergeTarget { job: JobContext },
    /// Moves the target from `candidate.parent` to `candidate.commit`, or finds that it has been
    /// moved. Answered with [`Landed`](crate::input::Landed).
    Land { job: JobContext, candidate: Candidate },
    /// Points the worktree's branch at the candidate. Answered as `Land` is.
    KeepOnBranch { job: JobContext, candidate: Candidate },
    /// Answered with [`Published`](crate::input::Published).
    Publish {
        operation: Operation,
        /// Its `cwd` is the project's folder.
        location: Location,
        command: Vec<String>,
        /// For the command's standard input.
        job: Box<api::Job>,
    },
    /// Runs a firing's lines with `sh -c`: `condition` and then, if that succeeds, `import`.
    /// Answered with [`ScheduleRan`](crate::input::ScheduleRan).
    RunSchedule {
        no: u32,
        name: String,
        /// Its `cwd` is the project's folder.
        location: Location,
        condition: Option<String>,
        import: Option<String>,
    },
}

/// Why an operation could not be done: sentences for the user, with the cause and the cure.
#[derive(Debug, Clone, PartialEq)]
pub struct Obstacle(pub String);

impl From<Refusal> for Obstacle {
    fn from(Refusal { message, hint, .. }: Refusal) -> Self {
        Self(hint.into_iter().fold(message, |message, hint| format!("{message} To go on, {hint}.")))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum CandidateOutcome {
    Made {
        candidate: Candidate,
        /// Every path that differs from the parent.
        files: Vec<ChangedFile>,
        /// Empty unless it was asked for.
        patch: String,
    },
    /// It changes nothing in what `job.base` names.
    Empty,
    /// The worktree's changes conflict with what `job.base` names, in these paths.
    Conflict(Vec<String>),
    /// It is neither of those, but it conflicts with `onto`, or adds nothing to it.
    Overlaps,
    /// These paths still have the markers of an earlier `MergeTarget`.
    Markers(Vec<String>),
    /// These paths had a conflict with no markers, and the agent has left them untouched.
    Unresolved(Vec<String>),
}

/// A check, or the setup before it, ran to its end or timed out.
#[derive(Debug, Clone, PartialEq)]
pub struct CheckOutcome {
    pub passed: bool,
    /// Such as `exit status 1`, or `timed out after 60 s`.
    pub status: String,
    /// The end of both streams.
    pub output: String,
}

/// The paths that conflicted when the target was merged into a worktree.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Conflicts {
    pub with_markers: Vec<String>,
    /// Binary files and deletions.
    pub without_markers: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LandOutcome {
    Landed,
    /// The target has moved, or the worktree no longer matches `candidate.source`.
    Stale,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ScheduleOutcome {
    /// The condition did not succeed. This is its status.
    Skipped(String),
    /// The firing goes ahead, with this backlog if it imports.
    Proceed { jobs: Vec<NewJob>, ticked: Vec<String> },
}
