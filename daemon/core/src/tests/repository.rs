//! A repository in memory that performs the effects of jobs, and checks promises 6 to 9 as it does.
//!
//! Its check fails on a file `broken`, and on `left` and `right` together.

use std::collections::{BTreeMap, BTreeSet};

use crate::effect::{
    CandidateOutcome, ChangedFile, CheckOutcome, Conflicts, JobContext, JobEffect, LandOutcome,
    ScheduleOutcome,
};
use crate::model::{Candidate, Job, Stage};
use crate::{Core, Input, JobNo, Tables, ThreadNo, input};

pub type Files = BTreeMap<String, String>;

const MARKERS: &str = "markers";

/// A commit's id is its index.
struct Commit {
    parent: Option<usize>,
    files: Files,
    job: Option<JobNo>,
}

struct Worktree {
    base: usize,
    files: Files,
}

pub struct Repository {
    commits: Vec<Commit>,
    tip: usize,
    worktrees: BTreeMap<ThreadNo, Worktree>,
    /// Each commit that has passed, with the command.
    passed: BTreeSet<(usize, Vec<String>)>,
    /// What has been asked for and not yet done.
    pub pending: Vec<JobEffect>,
    pub checks_run: u32,
}

impl Repository {
    pub fn new() -> Self {
        Self {
            commits: vec![Commit { parent: None, files: Files::new(), job: None }],
            tip: 0,
            worktrees: BTreeMap::new(),
            passed: BTreeSet::new(),
            pending: Vec::new(),
            checks_run: 0,
        }
    }

    pub fn files(&self) -> &Files {
        &self.commits[self.tip].files
    }

    /// The jobs on the target, oldest first.
    pub fn landed(&self) -> Vec<JobNo> {
        let mut jobs = Vec::from_iter(self.history(self.tip).filter_map(|it| self.commits[it].job));
        jobs.reverse();
        jobs
    }

    pub fn worktree(&mut self, thread: ThreadNo) -> Option<&mut Files> {
        self.worktrees.get_mut(&thread).map(|worktree| &mut worktree.files)
    }

    /// A person commits to the target.
    pub fn commit(&mut self, path: &str, text: &str) {
        let mut files = self.files().clone();
        files.insert(path.into(), text.into());
        self.tip = self.add(self.tip, files, None);
    }

    /// Takes an effect that has been committed.
    pub fn ask(&mut self, effect: JobEffect, core: &Core) {
        match &effect {
            JobEffect::CancelCheck(_) => return,
            JobEffect::Check { slot, .. } => {
                let uses_it = |it: &JobEffect| matches!(it, JobEffect::Check { slot: other, .. } if other == slot);
                assert!(!self.pending.iter().any(uses_it), "two checks share a worktree");
            }
            JobEffect::Land { job, candidate } | JobEffect::KeepOnBranch { job, candidate } => {
                // Promise 6.
                let check =
                    core.jobs.loaded[&job.operation.job].passed.clone().expect("it has passed");
                let has_passed =
                    check.is_empty() || self.passed.contains(&(id(&candidate.commit), check));
                assert!(has_passed, "{} lands unchecked", job.name);
            }
            _ => {}
        }
        self.pending.push(effect);
    }

    /// Makes the worktree of each job that has just started, and checks what the core says of
    /// landings against the target.
    pub fn follow(&mut self, core: &Core, tables: Tables) {
        for job in core.jobs.loaded.values() {
            if let Some(thread) = job.thread.filter(|it| !self.worktrees.contains_key(it)) {
                let base = self.start_of(job, tables);
                self.worktrees
                    .insert(thread, Worktree { base, files: self.commits[base].files.clone() });
            }
        }
        // Promise 7.
        let landed = self.landed();
        for job in tables.jobs_from(JobNo(0)) {
            let times = landed.iter().filter(|&&no| no == job.no).count();
            let allowed = match job.stage {
                Stage::Landed => 1..=1,
                Stage::Landing { on_branch: false } => 0..=1,
                _ => 0..=0,
            };
            assert!(
                allowed.contains(&times),
                "{} is {:?}, and landed {times} times",
                job.name,
                job.stage
            );
        }
    }

    /// Promise 8.
    fn start_of(&mut self, job: &Job, tables: Tables) -> usize {
        let after = Vec::from_iter(job.base.after.iter().map(|commit| id(commit)));
        for other in job.after.iter().map(|it| tables.job(it.no).expect("it is kept")) {
            // One that is done may have been taken up again in the same commit.
            let may_be_done = other.started_at.is_some() && other.stage != Stage::Landed;
            assert!(other.state().is_success() || may_be_done, "{} started too early", job.name);
            let is_held =
                other.stage != Stage::Landed || after.contains(&id(other.commit().unwrap()));
            assert!(is_held, "{} lacks the work of {}", job.name, other.name);
        }
        if job.base.stacked {
            let files = after.iter().flat_map(|&it| self.commits[it].files.clone()).collect();
            return self.add(after[0], files, None);
        }
        let history = BTreeSet::from_iter(self.history(self.tip));
        assert!(after.iter().all(|it| history.contains(it)), "{} lacks a commit", job.name);
        self.tip
    }

    /// Does what an effect asks, and returns its answer.
    pub fn perform(&mut self, effect: JobEffect, core: &Core) -> Input {
        match effect {
            JobEffect::MakeCandidate { job, onto, with_patch, .. } => {
                let result = Ok(self.candidate(&job, onto.as_deref().map(id), with_patch));
                input::CandidateMade { operation: job.operation, result }.into()
            }
            JobEffect::Check { job, commit, command, .. } => {
                let result = Ok(self.check(id(&commit), command));
                input::Checked { operation: job.operation, result }.into()
            }
            JobEffect::MergeTarget { job } => {
                assert_locked(&job, core);
                input::TargetMerged { operation: job.operation, result: Ok(self.catch_up(&job)) }
                    .into()
            }
            JobEffect::Land { job, candidate } => {
                assert_locked(&job, core);
                let result = Ok(self.land(&job, &candidate, true));
                input::Landed { operation: job.operation, result }.into()
            }
            JobEffect::KeepOnBranch { job, candidate } => {
                let result = Ok(self.land(&job, &candidate, false));
                input::Landed { operation: job.operation, result }.into()
            }
            JobEffect::Publish { operation, .. } => {
                input::Published { operation, result: Ok(()) }.into()
            }
            JobEffect::RunSchedule { no, .. } => {
                let result = Ok(ScheduleOutcome::Proceed { jobs: Vec::new(), ticked: Vec::new() });
                input::ScheduleRan { no, result }.into()
            }
            JobEffect::CancelCheck(_) => unreachable!("it is not kept"),
        }
    }

    fn candidate(
        &mut self,
        job: &JobContext,
        onto: Option<usize>,
        with_patch: bool,
    ) -> CandidateOutcome {
        let (worktree, tip) = (&self.worktrees[&job.location.thread], self.tip_of(job));
        let marked = worktree.files.iter().filter(|(_, text)| *text == MARKERS);
        let marked = Vec::from_iter(marked.map(|(path, _)| path.clone()));
        let (alone, conflicts) = self.merge(worktree, tip);
        let parent = onto.unwrap_or(tip);
        let (files, overlaps) = self.merge(worktree, parent);
        let before = &self.commits[parent].files;
        if !marked.is_empty() {
            return CandidateOutcome::Markers(marked);
        } else if !conflicts.is_empty() {
            return CandidateOutcome::Conflict(conflicts);
        } else if alone == self.commits[tip].files {
            return CandidateOutcome::Empty;
        } else if !overlaps.is_empty() || files == *before {
            return CandidateOutcome::Overlaps;
        }
        let changed = files.keys().filter(|&path| files.get(path) != before.get(path));
        let changed = changed.map(|path| ChangedFile::new(path.clone())).collect();
        let source = format!("{:?}", worktree.files);
        let commit = self.add(parent, files, Some(job.operation.job));
        let candidate = Candidate::new(commit.to_string(), parent.to_string(), source);
        let patch = if with_patch { "the patch" } else { "" }.into();
        CandidateOutcome::Made { candidate, files: changed, patch }
    }

    fn check(&mut self, commit: usize, command: Vec<String>) -> CheckOutcome {
        let has = |path| self.commits[commit].files.contains_key(path);
        let passed = !(has("broken") || has("left") && has("right"));
        self.passed.extend(passed.then_some((commit, command)));
        self.checks_run += 1;
        let status = format!("exit status {}", u8::from(!passed));
        CheckOutcome { passed, status, output: "its output".into() }
    }

    fn catch_up(&mut self, job: &JobContext) -> Conflicts {
        let (thread, base) = (job.location.thread, self.tip_of(job));
        let (files, with_markers) = self.merge(&self.worktrees[&thread], base);
        self.worktrees.insert(thread, Worktree { base, files });
        Conflicts { with_markers, without_markers: Vec::new() }
    }

    fn land(&mut self, job: &JobContext, candidate: &Candidate, moves_target: bool) -> LandOutcome {
        let commit = id(&candidate.commit);
        if self.history(self.tip).any(|it| it == commit) {
            return LandOutcome::Landed;
        }
        // Promise 9: later work would be left behind.
        let is_edited =
            format!("{:?}", self.worktrees[&job.location.thread].files) != candidate.source;
        if is_edited || id(&candidate.parent) != self.tip_of(job) {
            return LandOutcome::Stale;
        }
        if moves_target {
            assert!(!job.base.stacked, "{} would land the work that it is stacked on", job.name);
            self.tip = commit;
        }
        LandOutcome::Landed
    }

    fn tip_of(&self, job: &JobContext) -> usize {
        if job.base.stacked { self.worktrees[&job.location.thread].base } else { self.tip }
    }

    /// The worktree's changes on top of a commit, and the paths that conflict.
    fn merge(&self, worktree: &Worktree, onto: usize) -> (Files, Vec<String>) {
        let (base, ours) = (&self.commits[worktree.base].files, &worktree.files);
        let (mut merged, mut conflicts) = (self.commits[onto].files.clone(), Vec::new());
        for path in BTreeSet::from_iter(base.keys().chain(ours.keys())) {
            match (base.get(path), ours.get(path), merged.get(path)) {
                (base, ours, theirs) if ours == base || ours == theirs => {}
                (base, Some(ours), theirs) if theirs == base => {
                    drop(merged.insert(path.clone(), ours.clone()))
                }
                (base, None, theirs) if theirs == base => drop(merged.remove(path)),
                _ => {
                    merged.insert(path.clone(), MARKERS.into());
                    conflicts.push(path.clone());
                }
            }
        }
        (merged, conflicts)
    }

    fn add(&mut self, parent: usize, files: Files, job: Option<JobNo>) -> usize {
        self.commits.push(Commit { parent: Some(parent), files, job });
        self.commits.len() - 1
    }

    fn history(&self, from: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(from), |&commit| self.commits[commit].parent)
    }
}

fn id(commit: &str) -> usize {
    commit.parse().unwrap()
}

/// Promise 9: no turn starts while Rouse changes or lands a job's files.
fn assert_locked(job: &JobContext, core: &Core) {
    let is_locked = core.threads.get(&job.location.thread).is_none_or(|it| it.locked);
    assert!(is_locked, "the files of {} are not locked", job.name);
}
