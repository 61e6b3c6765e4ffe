//! The refusals that both decisions and reads give.

use rouse_api::{Refusal, RefusalCode};

use crate::model::Thread;

pub(crate) fn thread_not_found(id: &str) -> Refusal {
    Refusal::new(RefusalCode::ThreadNotFound, format!("There is no thread {id:.100}."))
        .hint("`rouse ls` lists the threads")
}

pub(crate) fn thread_archived(thread: &Thread) -> Refusal {
    Refusal::new(RefusalCode::ThreadArchived, format!("{} is archived.", thread.name))
        .hint(format!("`rouse unarchive {}` lets it take messages again", thread.id))
}

pub(crate) fn run_not_found(thread: &str, id: &str) -> Refusal {
    Refusal::new(RefusalCode::RunNotFound, format!("{thread} has no run {id:.100}."))
        .hint(format!("`rouse queue {thread}` and `rouse show {thread}` list its runs"))
}

pub fn task_not_found(id: &str) -> Refusal {
    Refusal::new(RefusalCode::TaskNotFound, format!("This thread has no task {id:.100}."))
        .hint("use the taskId that was returned when the task was delegated")
}

pub(crate) fn job_not_found(reference: &str) -> Refusal {
    Refusal::new(RefusalCode::JobNotFound, format!("There is no job {reference:.100}."))
        .hint("`rouse jobs --all` lists the jobs")
}

impl Thread {
    /// How to open its session in the agent's own interface, or why that can't be done.
    pub fn terminal(&self) -> Result<&crate::model::Terminal, Refusal> {
        let (name, provider) = (&self.name, self.provider_in_use());
        let refusal = |message: String| Refusal::new(RefusalCode::Unsupported, message);
        let has_moved = self.last_agent.as_ref().is_some_and(|it| it.instance_id != self.provider);
        match &self.terminal {
            _ if has_moved || self.session_is_spent => {
                let message = format!(
                    "The next turn of {name} begins a new session, so it would not know what you say in this one."
                );
                Err(refusal(message).hint("send it a message first"))
            }
            Some(terminal) if !terminal.args.is_empty() => Ok(terminal),
            None if !self.prompted || self.needs_handover || self.runs_started == 0 => {
                Err(refusal(format!("{name} has no session yet.")).hint("send it a message first"))
            }
            _ => Err(refusal(format!(
                "Rouse knows no way to open this session of {provider} in a terminal."
            ))
            .hint(format!("talk to it with `rouse send {name} TEXT --wait`"))),
        }
    }
}
