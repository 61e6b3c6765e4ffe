//! The rules that keep a sandboxed thread, and all that comes from it, confined.

use rouse_api::{Refusal, RefusalCode};

use crate::decide::Result;
use crate::model::{Sandbox, Thread};
use crate::{Resolved, Step, ThreadNo};

impl Step<'_> {
    pub(crate) fn set_sandbox(&mut self, no: ThreadNo, sandbox: Sandbox) {
        if self.exists(no) {
            self.thread_mut(no).sandbox = Some(sandbox);
        }
    }
}

impl Thread {
    /// Refuses to make a worktree of a repository that this thread's agent may have made itself.
    pub(crate) fn check_trusted(&self, resolved: &Resolved) -> Result {
        let (Some(sandbox), Some(found)) = (&self.sandbox, &resolved.repository) else {
            return Ok(());
        };
        let origins = self.worktree.iter().flat_map(|it| [&it.origin, &it.project]);
        if sandbox.top.iter().chain(origins).any(|top| *top == found.top) {
            return Ok(());
        }
        let message = format!(
            "{} is sandboxed, and {} is not the repository that it started in.",
            self.name, found.top
        );
        Err(Refusal::new(RefusalCode::NotARepository, message).hint("go on without a worktree"))
    }

    /// An agent's own interface would run outside the sandbox, with the project's hooks.
    pub(crate) fn check_unconfined(&self) -> Result {
        if self.sandbox.is_none() {
            return Ok(());
        }
        let message = format!("{} is sandboxed, and a terminal session would not be.", self.name);
        Err(Refusal::new(RefusalCode::Unsupported, message).hint("talk to it with `rouse send`"))
    }
}
