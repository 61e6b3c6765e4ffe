//! A thread that the editor has open, and the prompts that wait for its tree.

use rouse_api::method::{Explanation, Projection};
use rouse_api::{HoldReason, RpcError, Status, Thread, ThreadState};
use rouse_os::env::McpServer;
use serde_json::{Value, json};

use crate::editor::{Editor, INTERNAL_ERROR, Result, with_hint};
use crate::updates::{Updates, notice};

pub struct Session {
    pub thread: Thread,
    pub updates: Updates,
    /// The last event that was replayed or skipped when it was opened.
    pub opened_at: u64,
    /// The editor's servers, until the thread has been given them.
    pub new_mcp_servers: Option<Vec<McpServer>>,
    /// This process made it, and has sent it nothing.
    pub is_unused: bool,
    pub prompts: Vec<Prompt>,
    /// The last event that the prompts' state was read at.
    pub explained_at: u64,
    /// The last reason for a wait that the editor was told.
    told: Option<String>,
}

pub struct Prompt {
    pub request_id: Value,
    pub run_id: String,
    pub is_cancelled: bool,
    /// Its response, which waits until the events up to this sequence have been shown.
    pub end: Option<(u64, Result<Value>)>,
}

impl Session {
    /// Also returns the updates that replay `start`.
    pub fn new(start: Projection) -> (Self, Vec<Value>) {
        let (updates, history) = Updates::new(&start);
        let session = Self {
            thread: start.thread,
            updates,
            opened_at: start.sequence,
            new_mcp_servers: None,
            is_unused: false,
            prompts: Vec::new(),
            explained_at: 0,
            told: None,
        };
        (session, history)
    }

    /// Whether a prompt's end is not known yet.
    pub fn is_waiting(&self) -> bool {
        self.prompts.iter().any(|prompt| prompt.end.is_none())
    }

    /// Ends the prompts that the tree's state ends. If it is held up, says why.
    pub fn explained(&mut self, now: Explanation, editor: &mut Editor) {
        self.explained_at = now.sequence;
        for prompt in self.prompts.iter_mut().filter(|prompt| prompt.end.is_none()) {
            prompt.end = ending(&now, prompt.is_cancelled).map(|end| (now.sequence, end));
        }
        let is_stuck = matches!(now.state, ThreadState::Held | ThreadState::WaitingForSlot);
        let reason = (is_stuck && self.is_waiting()).then(|| match now.state {
            ThreadState::Held => with_hint(now.summary, now.hint),
            // Its place in the line changes too often to tell of.
            _ => format!("{} waits for a slot.", self.thread.name),
        });
        if let Some(reason) = reason.as_ref().filter(|_| reason != self.told) {
            editor.update(&self.thread.id, notice(reason));
        }
        self.told = reason;
    }

    pub fn fail_prompts(&mut self, error: &RpcError) {
        for prompt in &mut self.prompts {
            prompt.end = Some((0, Err(error.clone())));
        }
    }

    /// Answers the prompts whose last update was at or before `cursor`.
    pub fn answer_prompts(&mut self, cursor: u64, editor: &mut Editor) {
        self.prompts.retain_mut(|prompt| {
            let Some((_, end)) = prompt.end.take_if(|(at, _)| *at <= cursor) else { return true };
            editor.respond(
                &prompt.request_id,
                if prompt.is_cancelled { stop("cancelled") } else { end },
            );
            false
        });
        if self.prompts.is_empty() {
            self.updates.own_prompts.clear();
        }
    }
}

fn ending(now: &Explanation, is_cancelled: bool) -> Option<Result<Value>> {
    let is_stopped = now.hold.is_some_and(|hold| hold.reason == HoldReason::Stopped);
    match (now.state, now.outcome) {
        (ThreadState::Running | ThreadState::WaitingForApproval, _) => None,
        _ if is_cancelled || is_stopped => Some(stop("cancelled")),
        (ThreadState::Idle, Some(Status::Failed)) => {
            let cause = now.result.as_ref().unwrap_or(&now.summary);
            Some(Err(RpcError::new(INTERNAL_ERROR, cause)))
        }
        (ThreadState::Idle, Some(Status::Interrupted | Status::Cancelled)) => {
            Some(stop("cancelled"))
        }
        (ThreadState::Idle, _) => Some(stop("end_turn")),
        _ => None,
    }
}

fn stop(reason: &str) -> Result<Value> {
    Ok(json!({ "stopReason": reason }))
}
