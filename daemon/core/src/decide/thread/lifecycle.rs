//! Stopping, settling, archiving and deleting.

use rouse_api::{Disposition, HoldReason, Payload, Refusal, RefusalCode, Settled, Status};

use crate::decide::Result;
use crate::effect::{Effect, Instruction};
use crate::model::{Cleanup, Ending, Phase, Purge, Thread};
use crate::rows::key;
use crate::{Holder, Step, ThreadNo};

impl Step<'_> {
    pub(crate) fn stop(&mut self, top: ThreadNo) {
        self.loaded(top);
        let tree = self.core.threads.values().filter(|loaded| loaded.thread.is_within(top));
        for no in tree.map(|loaded| loaded.thread.no).collect::<Vec<_>>() {
            self.thread_mut(no).halted = Some(HoldReason::Stopped);
            self.close_cohorts(no, Disposition::Stopped);
            self.interrupt(no);
            // The agent's own subagents end only with it.
            if std::mem::take(&mut self.thread_mut(no).background) {
                self.instruct(no, Instruction::End);
            }
        }
    }

    pub(crate) fn mark_settled(&mut self, no: ThreadNo) -> Result {
        let loaded = self.loaded(no);
        let name = &loaded.thread.name;
        if loaded.thread.active.is_some() || !loaded.queue.messages.is_empty() {
            let message = format!("{name} has an active run or a queued message.");
            return Err(Refusal::new(RefusalCode::ThreadBusy, message).hint(format!(
                "wait for it with `rouse wait {name}`, or stop it and cancel those"
            )));
        }
        self.thread_mut(no).settled = Some(Settled::Settled);
        self.close_cohorts(no, Disposition::Disposed);
        Ok(())
    }

    pub(crate) fn unsettle(&mut self, no: ThreadNo) {
        self.thread_mut(no).settled = Some(Settled::Active);
    }

    /// Archives `top` and its descendants. With `drop_checkpoints`, their refs are removed too.
    pub(crate) fn archive_tree(&mut self, top: ThreadNo, drop_checkpoints: bool) {
        let mut locations = Vec::new();
        for no in self.tables().tree(top).into_iter().rev() {
            let is_live = self.thread(no).archived_at.is_none();
            if is_live {
                self.archive_one(no);
            }
            if is_live || drop_checkpoints {
                locations.push(self.thread(no).location());
            }
        }
        if !locations.is_empty() {
            let cleanups = &mut self.globals_mut().cleanups;
            let id = cleanups.last().map_or(0, |last| last.id + 1);
            let cleanup = Cleanup { drop_checkpoints, ..Cleanup::new(id, locations) };
            cleanups.push(cleanup.clone());
            cleanup.locations.iter().for_each(|it| self.retain_env(&it.env, Holder::Cleanup(id)));
            self.batch.push_effect(Effect::CleanUp(cleanup));
        }
    }

    fn archive_one(&mut self, no: ThreadNo) {
        self.close_cohorts(no, Disposition::Stopped);
        // Its agent is ended, so there is nothing to wait for.
        if let Some(run) = self.thread(no).active {
            self.close_turn(no, Status::Interrupted);
            let run = self.run_mut(no, run);
            if run.phase.ending().is_none() {
                let ending = Ending::new(Status::Interrupted);
                run.phase = Phase::Checkpointing { ending, stopped: run.phase.is_stopped() };
            }
            self.finish_run(no);
        }
        for run in self.loaded(no).queue.messages.clone().into_values() {
            self.cancel_run(no, run);
        }
        let now = self.env.now;
        let thread = self.thread_mut(no);
        (thread.archived_at, thread.background) = (Some(now), false);
        thread.attached = None;
        let name = key::named(key::NAMES, &thread.name);
        self.batch.remove(name);
        self.list(no, false);
    }

    fn list(&mut self, no: ThreadNo, is_live: bool) {
        self.batch.mark(key::numbered(key::LISTED, &[no.0]), is_live);
        self.batch.mark(key::numbered(key::ARCHIVED, &[no.0]), !is_live);
    }

    pub(crate) fn cleaned_up(&mut self, id: u64, notices: Vec<(ThreadNo, String)>) {
        let cleanups = &mut self.globals_mut().cleanups;
        let Some(job) = cleanups.extract_if(.., |job| job.id == id).next() else { return };
        job.locations.iter().for_each(|it| self.release_env(&it.env, Holder::Cleanup(id)));
        // A thread that was unarchived meanwhile has been waiting for this cleanup.
        self.reconcile_where(|thread| {
            job.locations.iter().any(|location| location.thread == thread.no)
        });
        notices.into_iter().for_each(|(no, text)| self.notice(no, text));
    }

    pub(crate) fn unarchive(&mut self, top: ThreadNo) -> Result {
        let Some(archived_at) = self.thread(top).archived_at else { return Ok(()) };
        if let Some(parent) = self.thread(top).parent().map(|parent| self.thread(parent))
            && parent.archived_at.is_some()
        {
            let message = format!("Its parent {} is archived.", parent.name);
            return Err(Refusal::new(RefusalCode::ThreadArchived, message)
                .hint(format!("bring back the whole tree with `rouse unarchive {}`", parent.id)));
        }
        for no in self.tables().tree(top) {
            let parent = self.thread(no).parent();
            let has_parent = parent.is_none_or(|parent| self.thread(parent).archived_at.is_none());
            // A descendant that was archived separately stays archived.
            if has_parent && self.thread(no).archived_at == Some(archived_at) {
                let name = self.thread(no).name.clone();
                let name = self.unused(key::NAMES, name, no);
                self.batch.put(key::named(key::NAMES, &name), &no);
                self.list(no, true);
                let thread = self.thread_mut(no);
                (thread.name, thread.archived_at) = (name, None);
            }
        }
        Ok(())
    }

    pub(crate) fn delete(&mut self, top: ThreadNo) {
        self.archive_tree(top, true);
        // A child must report to its parent before it is erased.
        self.finish();
        let tree = self.tables().tree(top);
        let created_after = self.thread(top).created_after;
        tree.iter().for_each(|&no| self.emit(no, &Payload::ThreadDeleted {}));
        for &no in tree.iter().rev() {
            let thread = self.thread(no).clone();
            self.erase(&thread);
        }
        let log_through = self.core.sequence;
        self.begin_purge(Purge { threads: tree, log_after: created_after, log_through });
    }

    /// Removes a thread that has no open work and no children. Its history is left to a purge.
    pub(crate) fn erase(&mut self, thread: &Thread) {
        let no = thread.no;
        self.detach_from_job(thread);
        self.core.threads.remove(&no);
        self.release_env(&thread.env, Holder::Thread(no));
        self.batch.remove(key::owned(no, key::Owned::Thread, &[]));
        self.batch.remove(key::named(key::IDS, &thread.id));
        if thread.archived_at.is_none() {
            self.batch.remove(key::named(key::NAMES, &thread.name));
        }
        for index in [key::LISTED, key::ARCHIVED] {
            self.batch.remove(key::numbered(index, &[no.0]));
        }
        if let Some(parent) = thread.parent() {
            self.batch.remove(key::owned(parent, key::Owned::Child, &[no.0]));
        }
    }
}
