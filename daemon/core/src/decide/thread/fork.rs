//! Makes a thread that goes on from a turn of another.

use rouse_api::{Accepted, ForkThread};

use super::agents::checked_agent;
use super::settings::isolate;
use crate::decide::Result;
use crate::model::{Budget, ForkPoint, Thread, head};
use crate::rows::key::{self, Owned};
use crate::{Holder, Resolved, Step, ThreadNo};

/// A name that is made from the original's leaves room for a suffix.
const NAME_STEM_BYTES: usize = 44;

impl Step<'_> {
    pub(crate) fn save_fork_point(&mut self, no: ThreadNo, run: u32, session: String) {
        // A command takes no handover, so its session may not know the turns before it.
        if !(self.thread(no).needs_handover && self.run(no, run).extras.is_command) {
            let provider = self.thread(no).provider_in_use().clone();
            self.run_mut(no, run).fork_point = Some(ForkPoint { provider, session });
        }
    }

    pub(crate) fn fork(
        &mut self,
        no: ThreadNo,
        fork: ForkThread,
        mut resolved: Resolved,
    ) -> Result<Accepted> {
        let original = self.thread(no).clone();
        let run = resolved.fork_run;
        let mut hosts = self.hosts_of_worktree(original.worktree_owner());
        // A session stays on its host, and the fork may go to another.
        let point = run.and_then(|run| self.find_run(no, run)?.fork_point.clone());
        let point = point.filter(|_| hosts.is_empty());
        hosts.retain(|host| self.core.knows_host(host));
        let agent = fork.model_selection.map(checked_agent).transpose()?;
        let name = match fork.name {
            Some(name) => self.check_name(name)?,
            None => format!("{}-fork", head(&original.name.replace('/', "-"), NAME_STEM_BYTES)),
        };
        let (past, files) = (std::mem::take(&mut resolved.past), resolved.fork_files.take());
        let Budget { tokens, cost, is_hard, .. } = original.budget;
        let draft =
            self.draft(None, name, resolved.cwd.clone(), original.project, original.provider);
        let mut thread = Thread {
            title: original.title,
            model: original.model,
            effort: original.effort,
            fallbacks: original.fallbacks,
            rank: original.rank,
            retries: original.retries,
            priority: original.priority,
            decline_after_ms: original.decline_after_ms,
            mode: original.mode,
            instructions: original.instructions,
            search_path: original.search_path,
            env: original.env,
            sandbox: original.sandbox,
            policies: original.policies,
            budget: Budget { tokens, cost, is_hard, ..Budget::default() },
            prompted: !past.is_empty(),
            needs_handover: !past.is_empty(),
            ..draft
        };
        if let Some(agent) = agent.filter(|agent| *agent != thread.agent()) {
            (thread.provider, thread.model) = (agent.instance_id, agent.model);
            (thread.effort, thread.fallbacks, thread.rank) = (None, Vec::new(), 0);
        }
        if let Some(point) = point.filter(|point| point.provider == thread.provider) {
            (thread.session, thread.needs_handover) = (Some(point.session), false);
        }
        if resolved.base.is_some() {
            self.thread(no).check_trusted(&resolved)?;
            isolate(&mut thread, resolved)?;
            thread.hosts = hosts;
            thread.worktree.iter_mut().for_each(|worktree| worktree.files.clone_from(&files));
        }
        let has_moved = thread.cwd != original.cwd && thread.hosts.is_empty();
        thread.note = (thread.prompted && has_moved).then(|| {
            format!(
                "[Rouse] This conversation has been forked. You now work in {}, a copy of the files. \
                 Leave the earlier directory alone.",
                thread.cwd
            )
        });
        for (place, turn) in (0..).zip(&past) {
            self.batch.put(key::owned(thread.no, Owned::PastTurn, &[place]), turn);
        }
        let (thread_id, name) = (Some(thread.id.clone()), Some(thread.name.clone()));
        self.retain_env(&thread.env, Holder::Thread(thread.no));
        self.register(thread);
        Ok(Accepted { thread_id, name, ..Accepted::default() })
    }
}
