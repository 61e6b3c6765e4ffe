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
