//! From a fresh process to a thread that can take a prompt.

use std::hash::{DefaultHasher, Hash, Hasher};

use rouse_sdk::provider::jsonrpc::{Error, Peer};
use rouse_sdk::provider::{
    Capabilities, Context, Event, Failure, FailureClass, Lenient, Mode, Session,
};
use serde_json::{Map, Value, json};

use crate::failure::explained;
use crate::{Call, RESUME_AGAIN};

/// A thread stays locked until the process that had it has gone, which may take a moment.
const RESUME_TRIES: u32 = 20;
const RESUME_PAUSE_MS: u64 = 500;

pub enum Step {
    Initialize,
    Account,
    Resume,
    Start,
    Instruct,
}

pub struct Handshake {
    session: Session,
    saved: Saved,
    version: Option<String>,
    resume_tries: u32,
    /// Why the saved thread could not be resumed.
    lost: Option<String>,
}

/// What a later instance resumes from.
#[derive(Default)]
struct Saved {
    thread: String,
    /// Codex stores a thread only during its first turn. Before that, there is nothing to lose.
    used: bool,
    /// A digest of the instructions that the thread was given.
    instructions: u64,
    /// The model's provider, if the model was chosen. A resumed thread keeps its last model, and
    /// naming the provider alone is what takes it back to the default.
    chosen_at: Option<String>,
}

impl Handshake {
    pub fn begin(session: Session, peer: &mut Peer<Call>, cx: &mut Context) -> Self {
        let params = json!({
            "clientInfo": {"name": "rouse", "version": env!("CARGO_PKG_VERSION")},
            // For ending the commands of an interrupted turn, and for questions.
            "capabilities": {"experimentalApi": true},
        });
        peer.request(cx, Call::Handshake(Step::Initialize), "initialize", params);
        let saved: Value =
            session.resume.as_deref().unwrap_or_default().parse().unwrap_or_default();
        let saved = Saved {
            thread: saved["thread"].text().into(),
            used: saved["used"] == true,
            instructions: saved["instructions"].count(),
            chosen_at: saved["chosenAt"].as_str().map(Into::into),
        };
        let foreign = session.resume.is_some() && saved.thread.is_empty();
        let lost = foreign.then(|| "The saved session is not one of Codex's".into());
        Self { session, saved, version: None, resume_tries: 0, lost }
    }

    pub fn thread(&self) -> &str {
        &self.saved.thread
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// From now on the thread has a history, so that losing it is worth a notice.
    pub fn mark_used(&mut self, cx: &mut Context) {
        if !std::mem::replace(&mut self.saved.used, true) {
            self.save(cx);
        }
    }

    pub fn replied(
        &mut self,
        step: Step,
        result: Result<Value, Error>,
        peer: &mut Peer<Call>,
        cx: &mut Context,
    ) -> Result<(), Failure> {
        if let (Step::Resume | Step::Start, Ok(opened)) = (&step, &result) {
            let provider = opened["modelProvider"].as_str().map(Into::into);
            self.saved.chosen_at = self.session.options.model.as_ref().and(provider);
        }
        match (step, result) {
            (Step::Initialize, Ok(server)) => {
                self.version = server["userAgent"].text().split(['/', ' ']).nth(1).map(Into::into);
                peer.notify(cx, "initialized", Value::Null);
                peer.request(cx, Call::Handshake(Step::Account), "account/read", json!({}));
            }
            // With no login, a turn would retry in silence.
            (Step::Account, Ok(it))
                if it["requiresOpenaiAuth"] == true && it["account"].is_null() =>
            {
                return Err(explained(FailureClass::NotLoggedIn, "Codex is not logged in"));
            }
            (Step::Account, _) => self.open_thread(peer, cx),
            (Step::Resume, Ok(_)) if self.saved.instructions != self.instructions() => {
                self.instruct(peer, cx);
            }
            (Step::Resume, Err(error)) => self.resume_failed(error, peer, cx)?,
            (Step::Start, Ok(started)) => {
                if let Some(cause) = self.lost.take() {
                    cx.emit(Event::SessionLost(cause));
                }
                (self.saved.thread, self.saved.used) =
                    (started["thread"]["id"].text().into(), false);
                self.finish(cx);
            }
            (Step::Resume | Step::Instruct, Ok(_)) => self.finish(cx),
            (_, Err(error)) => return Err(self.refusal(&error)),
        }
        Ok(())
    }

    pub fn open_thread(&mut self, peer: &mut Peer<Call>, cx: &mut Context) {
        let mut params = thread_params(&self.session);
        if self.saved.thread.is_empty() {
            return peer.request(cx, Call::Handshake(Step::Start), "thread/start", params);
        }
        self.resume_tries += 1;
        params["threadId"] = self.thread().into();
        params["excludeTurns"] = true.into();
        params["modelProvider"] = json!(self.saved.chosen_at);
        peer.request(cx, Call::Handshake(Step::Resume), "thread/resume", params);
    }

    fn resume_failed(
        &mut self,
        error: Error,
        peer: &mut Peer<Call>,
        cx: &mut Context,
    ) -> Result<(), Failure> {
        if error.message.contains("active writer") {
            if self.resume_tries == RESUME_TRIES {
                let cure = "Close the other Codex that has it open, then send the message again.";
                return Err(Failure::other(format!("Codex's {}. {cure}", error.message)));
            }
            cx.set_timer(RESUME_AGAIN, RESUME_PAUSE_MS);
        } else if error.message.contains("MCP server") {
            return Err(self.refusal(&error));
        } else {
            // The loss counts only once a new thread has started. If that fails too, the fault
            // is not the old thread's, and it is kept.
            self.lost = self.saved.used.then_some(error.message);
            self.saved.thread.clear();
            self.open_thread(peer, cx);
        }
        Ok(())
    }

    /// A resumed thread ignores `developerInstructions`, so new ones are added to its history.
    fn instruct(&self, peer: &mut Peer<Call>, cx: &mut Context) {
        let text = match self.session.options.instructions.as_deref() {
            None | Some("") => "The user has withdrawn their standing instructions.".into(),
            Some(text) => {
                format!("These replace the user's earlier standing instructions:\n{text}")
            }
        };
        let content = json!([{"type": "input_text", "text": text}]);
        let items = json!([{"type": "message", "role": "developer", "content": content}]);
        let params = json!({"threadId": self.thread(), "items": items});
        peer.request(cx, Call::Handshake(Step::Instruct), "thread/inject_items", params);
    }

    fn finish(&mut self, cx: &mut Context) {
        self.saved.instructions = self.instructions();
        self.save(cx);
        cx.ready(Capabilities { steer: true, version: self.version.take(), labels: Vec::new() });
    }

    fn save(&self, cx: &mut Context) {
        let Saved { thread, used, instructions, chosen_at } = &self.saved;
        cx.save_session(
            json!({"thread": thread, "used": used, "instructions": instructions, "chosenAt": chosen_at}).to_string(),
        );
    }

    /// Another Rust may hash differently, which costs one repeat of the instructions.
    fn instructions(&self) -> u64 {
        let text = self.session.options.instructions.as_deref().filter(|text| !text.is_empty());
        text.map_or(0, |text| {
            let mut hasher = DefaultHasher::new();
            text.hash(&mut hasher);
            hasher.finish()
        })
    }

    fn refusal(&self, error: &Error) -> Failure {
        let class = FailureClass::of(None, &error.message, self.session.now);
        explained(class, &format!("Codex could not open the thread: {}", error.message))
    }
}

/// There is no `cwd`, and the process's own is used: given one, Codex would mark that folder as
/// trusted in the user's config file.
fn thread_params(session: &Session) -> Value {
    // `untrusted` asks before each command and edit, so that Rouse's policy sees them all.
    let (approvals, sandbox) = match session.options.mode {
        Mode::ReadOnly => ("never", "read-only"),
        Mode::ApprovalRequired | Mode::AutoAcceptEdits => ("untrusted", "workspace-write"),
        Mode::FullAccess => ("untrusted", "danger-full-access"),
    };
    let mcp = &session.mcp;
    let env: Map<_, _> = mcp.env.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
    json!({
        "approvalPolicy": approvals,
        "approvalsReviewer": "user",
        "sandbox": sandbox,
        "model": session.options.model,
        "developerInstructions": session.options.instructions,
        // Dotted keys are laid over the user's config, and leave their siblings alone.
        "config": {
            format!("mcp_servers.{}", mcp.name): {
                "command": mcp.command,
                "args": mcp.args,
                "env": env,
                "required": true,
                "default_tools_approval_mode": "approve",
                "omit_tools_from": ["deferred", "code_mode"],
            },
            "tools.update_plan.enabled": true,
            "features.default_mode_request_user_input": true,
            // A steer would cut the model's reply short.
            "features.instant_interrupt": false,
            // With a goal, Codex starts turn after turn, past the queue and the budget.
            "features.goals": false,
        },
    })
}
