//! Which jobs a job comes after. Each job counts those that it still waits for.

use std::collections::HashSet;

use rouse_api::{JobState, Refusal, RefusalCode};

use crate::decide::{Result, invalid};
use crate::model::{Dependency, Job, JobBase, Stage};
use crate::refusals::job_not_found;
use crate::rows::jobs::{self as keys, Part};
use crate::{JobNo, Step};

pub(super) const MAX_DEPENDENCIES: usize = 1_000;
/// The most jobs of a cycle that a refusal names.
const NAMED: usize = 20;

impl Step<'_> {
    /// The stored job that `reference` names or is the key of. None if that one has landed and
    /// been pruned.
    pub(super) fn dependency(&self, job: &Job, reference: &str) -> Result<Option<Dependency>> {
        let tables = self.tables();
        let named = tables.jobs_named(reference).find(|other| other.project == job.project);
        let keyed = || tables.job_key(&job.project, reference).map(|key| key.job);
        let no = match named.map(|other| other.no).or_else(keyed) {
            Some(no) => no,
            None => tables.find_job(reference)?.no,
        };
        self.existing_dependency(job, no, reference)
    }

    pub(super) fn existing_dependency(
        &self,
        job: &Job,
        no: JobNo,
        reference: &str,
    ) -> Result<Option<Dependency>> {
        let Some(other) = self.tables().job(no) else {
            let key = self.tables().job_key(&job.project, reference);
            return key
                .filter(|key| key.landed)
                .map(|_| None)
                .ok_or_else(|| job_not_found(reference));
        };
        let Job { name, project, base: JobBase { target, .. }, .. } = &other;
        if *project != job.project {
            let message = format!("This project has no job {name}: that one is in {project}.");
            return Err(Refusal::new(RefusalCode::JobNotFound, message)
                .hint("a job can only come after jobs of its own repository"));
        }
        // Whether this target holds the work of a finished job is known when the worktree is made.
        if *target != job.base.target && !other.state().is_success() {
            let own = &job.base.target;
            return Err(invalid(format!(
                "{name} lands on {target}, so {own} would lack its work."
            ))
            .hint(format!("add --onto {target}")));
        }
        Ok(Some(Dependency::new(no, other.name)))
    }

    /// Checks a new list for a job that has not started.
    pub(super) fn checked_dependencies(
        &self,
        job: &Job,
        after: &[String],
    ) -> Result<Vec<Dependency>> {
        let mut list: Vec<Dependency> = Vec::new();
        for reference in after {
            list.extend(self.dependency(job, reference)?.filter(|it| !list.contains(it)));
        }
        let after = |no| match self.tables().job(no) {
            _ if no == job.no => list.clone(),
            other => other.map_or(Vec::new(), |other| other.after),
        };
        match find_cycle([Dependency::new(job.no, job.name.clone())].into_iter(), after) {
            Some((_, refusal)) => Err(refusal),
            None => Ok(list),
        }
    }

    pub(super) fn set_dependencies(&mut self, no: JobNo, after: Vec<Dependency>) {
        for old in self.job(no).after.clone() {
            self.batch.mark(keys::numbered_part(old.no, Part::Dependent, no.0), false);
        }
        let mut unmet = 0;
        for new in &after {
            self.batch.mark(keys::numbered_part(new.no, Part::Dependent, no.0), true);
            unmet += u32::from(!self.job(new.no).state().is_success());
        }
        self.change_job(no, |job| (job.after, job.unmet) = (after, unmet));
    }

    /// A job has finished, or has been taken up again.
    pub(super) fn tell_dependents(&mut self, no: JobNo, before: JobState, after: JobState) {
        for dependent in self.tables().dependents(no).collect::<Vec<_>>() {
            match (before.is_success(), after.is_success()) {
                (false, true) => self.change_job(dependent, |job| job.unmet -= 1),
                (true, false) => self.change_job(dependent, |job| job.unmet += 1),
                // Its summary names a job that failed.
                _ if self.job(dependent).stage == Stage::Pending => self.announce(dependent),
                _ => {}
            }
        }
    }

    /// What a job that is about to start must build on.
    pub(super) fn base_of(&mut self, no: JobNo) -> JobBase {
        let mut base = JobBase::new(self.job(no).base.target.clone());
        for dependency in self.job(no).after.clone() {
            let other = self.job(dependency.no);
            match other.commit() {
                Some(commit) => {
                    base.after.push(commit.clone());
                    base.stacked |= other.stage == Stage::Done;
                }
                // It changed nothing, so it stands for the jobs before it.
                None => {
                    base.after.extend(other.base.after.iter().cloned());
                    base.stacked |= other.base.stacked;
                }
            }
        }
        let mut seen = HashSet::new();
        base.after.retain(|commit| seen.insert(commit.clone()));
        base
    }
}

/// A job of a cycle that can be reached from `starts`, and the refusal that names the cycle.
pub(super) fn find_cycle(
    starts: impl Iterator<Item = Dependency>,
    after: impl Fn(JobNo) -> Vec<Dependency>,
) -> Option<(JobNo, Refusal)> {
    let (mut visited, mut on_path) = (HashSet::new(), HashSet::new());
    for start in starts {
        // A chain can be as long as the backlog, so this does not recurse.
        let mut path: Vec<(Dependency, Vec<Dependency>)> = Vec::new();
        let mut next = Some(start);
        loop {
            match next {
                Some(job) if on_path.contains(&job.no) => {
                    let cycle = path.iter().map(|(it, _)| it).skip_while(|it| it.no != job.no);
                    return Some((job.no, cycle_refusal(cycle.map(|it| &*it.name).collect())));
                }
                Some(job) if visited.insert(job.no) => {
                    on_path.insert(job.no);
                    let untried = after(job.no);
                    path.push((job, untried));
                }
                Some(_) => {}
                None => drop(path.pop().map(|(job, _)| on_path.remove(&job.no))),
            }
            let Some((_, untried)) = path.last_mut() else { break };
            next = untried.pop();
        }
    }
    None
}

fn cycle_refusal(mut names: Vec<&str>) -> Refusal {
    if names.len() > NAMED {
        names.truncate(NAMED);
        names.push("…");
    }
    names.push(names[0]);
    let message = format!("These jobs would wait for each other: {}.", names.join(" after "));
    Refusal::new(RefusalCode::DependencyCycle, message).hint("take one of them out of `after`")
}
