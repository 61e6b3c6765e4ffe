//! Lends a thread's session to a person, who uses it in the agent's own interface.

use rouse_api::{Refusal, RefusalCode};

use crate::decide::{Result, check_label};
use crate::effect::Effect;
use crate::refusals::thread_archived;
use crate::{Step, ThreadNo};

impl Step<'_> {
    pub(crate) fn attach(&mut self, no: ThreadNo, lock_file: String, interrupt: bool) -> Result {
        check_label("lock file's path", &Some(lock_file.clone()))?;
        let thread = self.thread(no);
        let name = &thread.name;
        if thread.archived_at.is_some() {
            return Err(thread_archived(thread));
        }
        if let Some(placement) = thread.remote() {
            let message = format!("The session of {name} is on the host {}.", placement.host);
            return Err(Refusal::new(RefusalCode::Unsupported, message)
                .hint(format!("talk to it with `rouse send {name} TEXT`")));
        }
        thread.check_unconfined()?;
        if thread.attached.is_some() {
            let message = format!("{name} is already open in another terminal.");
            return Err(Refusal::new(RefusalCode::ThreadBusy, message).hint("leave that one first"));
        }
        // An agent that is starting may not have named its session yet.
        if thread.active.is_none() || thread.terminal.is_some() {
            thread.terminal()?;
        }
        self.thread_mut(no).attached = Some(lock_file.clone());
        if interrupt && self.loaded(no).live.is_some() {
            self.interrupt(no);
        }
        self.batch.push_effect(Effect::AwaitDetach { thread: no, lock_file });
        Ok(())
    }

    pub(crate) fn detached(&mut self, no: ThreadNo, lock_file: String) {
        if self.exists(no) && self.thread(no).attached == Some(lock_file) {
            self.thread_mut(no).attached = None;
        }
    }
}
