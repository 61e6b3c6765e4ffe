//! Sending a job back to its agent.

use crate::backlog::Claim;
use crate::effect::{Conflicts, JobEffect, Obstacle, Operation};
use crate::model::{Return, Stage, Wait};
use crate::summary::{fenced, listed, plural, tail};
use crate::{JobNo, Step};

/// How much of a check's output its agent is shown.
const OUTPUT_BYTES: usize = 8 << 10;
/// The most paths that a message names.
const NAMED: usize = 200;

const CLOSING: &str = "When your turn ends, your work is checked again. End with a summary of the \
    whole change, which becomes the commit's message.";

impl Step<'_> {
    /// Costs the job a fix, or fails it if it has none left. `cause` is the rest of a sentence.
    pub(super) fn send_back(&mut self, no: JobNo, cause: String, text: String) {
        if self.has_a_fix_left(no, &cause) {
            self.charge_a_fix(no, &cause, &text);
        }
    }

    /// Fails the job if it has none.
    fn has_a_fix_left(&mut self, no: JobNo, cause: &str) -> bool {
        let (job, settings) = self.job_settings(no);
        let (fixes, has_one) = (job.fixes, job.fixes < job.max_fixes(settings));
        if !has_one {
            self.fail(no, format!("after {}, {cause}", plural(fixes, "fix", "fixes")));
        }
        has_one
    }

    fn charge_a_fix(&mut self, no: JobNo, cause: &str, text: &str) {
        self.change_job(no, |job| job.fixes += 1);
        self.back_to_work(no, format!("Sent back: {cause}"));
        let thread = self.job_thread(no);
        self.send_as_rouse(thread, format!("[Rouse] {text}\n\n{CLOSING}"), "fix");
    }

    pub(super) fn return_for_markers(&mut self, no: JobNo, paths: &[String]) {
        let text = format!(
            "These files still have conflict markers:\n\n{}\n\nResolve each conflict, and remove \
             its markers.",
            path_list(paths)
        );
        self.send_back(no, format!("conflict markers remain in {}.", listed(paths)), text);
    }

    /// Has the target merged into the job's worktree, so that its agent sees what the queue saw.
    pub(super) fn return_with_target(&mut self, no: JobNo, why: Return) {
        let cause = self.cause_of_return(no, why);
        if !self.has_a_fix_left(no, &cause) {
            return;
        }
        let thread = self.job_thread(no);
        if self.loaded(thread).locked {
            // A person is changing its files, so what was found may no longer hold.
            return self.requeue(no, None);
        }
        self.set_stage(no, Stage::Returning(why), None);
        self.merge_target(no);
    }

    pub(super) fn merge_target(&mut self, no: JobNo) {
        let job = self.begin_operation(no);
        self.hold_files(job.operation, job.location.thread);
        self.perform(JobEffect::MergeTarget { job });
    }

    /// Keeps a thread from starting a turn until the operation is answered.
    pub(super) fn hold_files(&mut self, operation: Operation, thread: crate::ThreadNo) {
        self.loaded(thread).locked = true;
        self.needs_reconcile.insert(thread);
        self.core.jobs.claims.insert(operation, Claim::Files(thread));
    }

    fn cause_of_return(&mut self, no: JobNo, why: Return) -> String {
        match self.tables().last_check(no).filter(|_| why == Return::FailedCheck) {
            Some(check) => format!("its check failed ({}).", check.status),
            None => format!("it conflicts with {}.", self.job(no).base.target),
        }
    }

    pub(crate) fn target_merged(
        &mut self,
        operation: Operation,
        result: Result<Conflicts, Obstacle>,
    ) {
        let no = operation.job;
        self.release(operation);
        let Some(Stage::Returning(why)) = self.awaiting(operation) else { return };
        let conflicts = match result {
            Ok(conflicts) => conflicts,
            Err(Obstacle(cause)) => return self.wait_for_person(no, Wait::Obstacle, cause),
        };
        if why == Return::Conflict && conflicts == Conflicts::default() {
            return self.went_stale(no);
        }
        let base = &self.job(no).base;
        let merged = if base.stacked { "The work that yours builds on" } else { "The branch" };
        let target = if base.stacked { String::new() } else { format!(" {}", base.target) };
        let mut parts = Vec::new();
        if let Some(check) = self.tables().last_check(no).filter(|_| why == Return::FailedCheck) {
            parts.push(format!(
                "Your work did not pass its check ({}). Find the cause and fix it. The command \
                 was:\n\n{}\n\nIts output ended with:\n\n{}",
                check.status,
                fenced(&check.command),
                fenced(tail(&check.output, OUTPUT_BYTES)),
            ));
        }
        parts.push(format!("{merged}{target} has been merged into your files, as it is now."));
        parts.extend(conflict_paragraphs(&conflicts));
        let cause = self.cause_of_return(no, why);
        self.charge_a_fix(no, &cause, &parts.join("\n\n"));
    }
}

fn conflict_paragraphs(conflicts: &Conflicts) -> impl Iterator<Item = String> {
    let kinds = [
        (
            &conflicts.with_markers,
            "These files have conflict markers. Resolve each conflict so that both changes are \
             kept, and remove the markers:",
        ),
        (
            &conflicts.without_markers,
            "These files conflict and have no markers, because one side deleted them or they are \
             not text. Change or delete each so that it is right. If you leave one untouched, a \
             person has to decide:",
        ),
    ];
    let found = kinds.into_iter().filter(|(paths, _)| !paths.is_empty());
    found.map(|(paths, advice)| format!("{advice}\n\n{}", path_list(paths)))
}

fn path_list(paths: &[String]) -> String {
    let mut list = paths[..paths.len().min(NAMED)].join("\n");
    if paths.len() > NAMED {
        list += &format!("\n(and {} more)", paths.len() - NAMED);
    }
    fenced(&list)
}
