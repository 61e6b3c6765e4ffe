//! What the event log must show, whatever happened.

use std::collections::HashMap;

use rouse_api::{Event, Payload, Status};

use crate::harness::{Rouse, Run};

impl Rouse {
    /// Asserts that the log has no gap, that no thread ever had two active runs, and that no run
    /// changed its status once it had ended.
    #[track_caller]
    pub fn assert_orderly_history(&self) {
        let mut statuses = HashMap::<String, Status>::new();
        let mut active = HashMap::<Option<String>, String>::new();
        for (event, sequence) in self.events_after(0).into_iter().zip(1..) {
            assert_eq!(event.sequence, sequence);
            let Some((id, status)) = run_status(&event) else { continue };
            let ended = statuses.insert(id.clone(), status).filter(|before| before.is_finished());
            assert!(ended.is_none_or(|ended| ended == status), "it had ended: {event:#?}");
            if status.is_active() {
                let current = active.entry(event.thread_id.clone()).or_insert(id.clone());
                assert_eq!(*current, id, "a second active run: {event:#?}");
            } else if active.get(&event.thread_id) == Some(&id) {
                active.remove(&event.thread_id);
            }
        }
    }
}

impl Run<'_> {
    /// Each status that the log shows for this run, in order.
    pub fn history(&self) -> Vec<Status> {
        let events = self.thread.rouse.events_after(0);
        let mine = events.iter().filter_map(run_status).filter(|(id, _)| *id == self.id);
        let mut history: Vec<_> = mine.map(|(_, status)| status).collect();
        history.dedup();
        history
    }

    /// Asserts that the log shows it cancelled in just three consecutive events.
    #[track_caller]
    pub fn assert_cancelled_once(&self) {
        let mut events = self.thread.rouse.events_after(0);
        events.retain(|Event { payload, .. }| {
            payload["status"] == "cancelled"
                && (payload["id"] == self.id || payload["runId"] == self.id)
        });
        let seen: Vec<_> =
            events.iter().map(|e| (&*e.r#type, e.sequence - events[0].sequence)).collect();
        assert_eq!(seen, [("run.updated", 0), ("run-attempt.updated", 1), ("node.updated", 2)]);
    }
}

fn run_status(event: &Event) -> Option<(String, Status)> {
    match event.parse()? {
        Payload::RunCreated(run) | Payload::RunUpdated(run) => Some((run.id, run.status)),
        _ => None,
    }
}
