//! Logs each input that the core decides, at debug level.
//!
//! The log gets kinds, ids and counts only. Messages, agents' output and settings may hold secrets.

use rouse_core::input::{self, Input, Output};
use rouse_core::model::head;
use tracing::{Span, debug, debug_span};

/// A span for the step that decides `input`. Its fields are computed only if it is enabled.
pub fn span(input: &Input) -> Span {
    match input {
        Input::Command(input::Command { command }) => {
            // Only the wire form names a command's type.
            let wire = std::cell::LazyCell::new(|| serde_json::json!(command.command));
            let field = |name: &str| wire[name].as_str().map(|text| head(text, 100));
            debug_span!(
                "input",
                kind = field("type"),
                thread = field("threadId").or_else(|| field("parentThreadId")),
                agent = command.agent.map(|no| no.0),
            )
        }
        Input::Reports(input::Reports { thread, reports }) => {
            debug_span!("input", kind = input.name(), %thread, count = reports.len())
        }
        Input::SupervisorReported(input::SupervisorReported { thread, batch, .. }) => {
            let (number, count) = (batch.number, batch.reports.len());
            debug_span!("input", kind = "Reports", %thread, count, number)
        }
        Input::Checkpointed(input::Checkpointed { thread, .. })
        | Input::Notice(input::Notice { thread, .. })
        | Input::ReadTask(input::ReadTask { reader: thread, .. })
        | Input::SetBranch(input::SetBranch { thread, .. })
        | Input::StopWaiting(input::StopWaiting { thread, .. })
        | Input::UnlockFiles(input::UnlockFiles { thread }) => {
            debug_span!("input", kind = input.name(), %thread)
        }
        _ => debug_span!("input", kind = input.name()),
    }
}

/// Logs how a step ended. `sequence` is the latest event after it.
pub fn decided(output: &Output, sequence: u64) {
    match output {
        Output::Command(Err(refusal))
        | Output::UpdateSettings(Err(refusal))
        | Output::ReadTask(Err(refusal))
        | Output::LockFiles(Err(refusal)) => debug!(code = %refusal.code, "refused"),
        _ => debug!(sequence, "decided"),
    }
}
