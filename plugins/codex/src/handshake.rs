//! Initializes a new Codex process and opens a thread that can take a prompt.

use std::hash::{DefaultHasher, Hash, Hasher};

use rouse_sdk::provider::extension::{COMMANDS, EFFORT, MODELS};
use rouse_sdk::provider::jsonrpc::{Error, Peer};
use rouse_sdk::provider::{
    Capabilities, Context, Event, Failure, FailureClass, Lenient, Mode, Session,
};
use serde_json::{Map, Value, json};

use crate::failure::failure_with_hint;
use crate::prompt::MEDIA_TYPES;
use crate::{RESUME_RETRY_TIMER, RequestTag};

/// A thread stays locked until the process that had it has gone, which may take a moment.
const MAX_RESUME_TRIES: u32 = 20;
const RESUME_PAUSE_MS: u64 = 500;

/// With these, a project that the user trusts in Codex runs servers and hooks of its own.
const PROJECT_CONFIG: [&str; 2] = [".codex/config.toml", ".codex/hooks.json"];

pub enum Step {
    Initialize,
    Account,
    Resume,
    Unarchive,
    Start,
    UpdateInstructions,
}

pub struct Handshake {
    /// The model that Codex opened the thread with.
    pub model: Option<String>,
    session: Session,
    /// The folders whose own config must not be loaded.
    untrusted: Vec<String>,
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
    /// `thread` is another's, and is to be copied up to this turn.
    fork_at: Option<String>,
    /// The thread has had a turn. Codex stores none before that, so none can be lost.
    used: bool,
    /// A digest of the instructions that the thread was given.
    instructions: u64,
    /// The model's provider, if the model was chosen. A resumed thread keeps its last model, and
    /// naming the provider alone is what takes it back to the default.
    model_provider: Option<String>,
    /// The effort that Rouse last set, which lasts into later turns.
    effort: Option<String>,
    /// The effort that the user's config gave the new thread.
    default_effort: Option<String>,
}

impl Handshake {
    pub fn begin(session: Session, peer: &mut Peer<RequestTag>, cx: &mut Context) -> Self {
        let params = json!({
            "clientInfo": {"name": "rouse", "version": env!("CARGO_PKG_VERSION")},
            // For ending the commands of an interrupted turn, and for questions.
            "capabilities": {"experimentalApi": true},
        });
        peer.request(cx, RequestTag::Handshake(Step::Initialize), "initialize", params);
        if session.options.mode == Mode::ReadOnly {
            cx.find_project_files(&PROJECT_CONFIG);
        }
        let saved: Value =
            session.resume.as_deref().unwrap_or_default().parse().unwrap_or_default();
        let saved = Saved {
            thread: saved["thread"].text().into(),
            fork_at: saved["forkAt"].as_str().map(Into::into),
            used: saved["used"] == true,
            instructions: saved["instructions"].count(),
            model_provider: saved["chosenAt"].as_str().map(Into::into),
            effort: saved["effort"].as_str().map(Into::into),
            default_effort: saved["defaultEffort"].as_str().map(Into::into),
        };
        let foreign = session.resume.is_some() && saved.thread.is_empty();
        let lost = foreign.then(|| "The saved session was not made by Codex".into());
        let untrusted = Vec::new();
        Self { model: None, session, untrusted, saved, version: None, resume_tries: 0, lost }
    }

    /// Takes the paths of the [`PROJECT_CONFIG`] that was found.
    pub fn distrust(&mut self, paths: &[String]) {
        let folders = paths.iter().filter_map(|path| Some(path.rsplit_once("/.codex/")?.0.into()));
        self.untrusted = folders.collect();
    }

    pub fn has_effort(&self, level: &str) -> bool {
        self.saved.effort.as_deref() == Some(level)
    }

    /// The parameter of `turn/start` that gives the turn this effort, if it needs one.
    pub fn change_effort(
        &mut self,
        wanted: Option<&str>,
        cx: &mut Context,
    ) -> Option<(&'static str, Value)> {
        let before = std::mem::replace(&mut self.saved.effort, wanted.map(Into::into));
        if before != self.saved.effort {
            self.save(cx);
        }
        if let Some(level) = wanted {
            return Some(("effort", level.into()));
        }
        // A null `effort` would leave the last one. Only a mode's settings can clear it.
        let settings = json!({"model": self.model, "reasoning_effort": self.saved.default_effort});
        before.map(|_| ("collaborationMode", json!({"mode": "default", "settings": settings})))
    }

    pub fn thread(&self) -> &str {
        &self.saved.thread
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Records that the thread has a history, so that losing it is reported.
    pub fn mark_used(&mut self, cx: &mut Context) {
        if !std::mem::replace(&mut self.saved.used, true) {
            self.save(cx);
        }
    }

    pub fn on_reply(
        &mut self,
        step: Step,
        result: Result<Value, Error>,
        peer: &mut Peer<RequestTag>,
        cx: &mut Context,
    ) -> Result<(), Failure> {
        if let (Step::Resume | Step::Start, Ok(opened)) = (&step, &result) {
            let provider = opened["modelProvider"].as_str().map(Into::into);
            self.saved.model_provider = self.session.options.model.as_ref().and(provider);
            self.model = opened["model"].as_str().map(Into::into);
            if self.saved.fork_at.take().is_some() {
                self.saved.thread = opened["thread"]["id"].text().into();
            }
        }
        match (step, result) {
            (Step::Initialize, Ok(server)) => {
                self.version = server["userAgent"].text().split(['/', ' ']).nth(1).map(Into::into);
                peer.notify(cx, "initialized", Value::Null);
                peer.request(cx, RequestTag::Handshake(Step::Account), "account/read", json!({}));
            }
            // With no login, a turn would retry in silence.
            (Step::Account, Ok(it))
                if it["requiresOpenaiAuth"] == true && it["account"].is_null() =>
            {
                return Err(failure_with_hint(FailureClass::NotLoggedIn, "Codex is not logged in"));
            }
            (Step::Account, _) | (Step::Unarchive, Ok(_)) => self.open_thread(peer, cx),
            (Step::Resume, Ok(_)) if self.saved.instructions != self.instructions_hash() => {
                self.update_instructions(peer, cx);
            }
            (Step::Resume, Err(error)) => self.resume_failed(error, peer, cx)?,
            (Step::Start, Ok(started)) => {
                if let Some(cause) = self.lost.take() {
                    cx.emit(Event::SessionLost(cause));
                }
                (self.saved.thread, self.saved.used) =
                    (started["thread"]["id"].text().into(), false);
                self.saved.default_effort = started["reasoningEffort"].as_str().map(Into::into);
                self.finish(cx);
            }
            (Step::Resume | Step::UpdateInstructions, Ok(_)) => self.finish(cx),
            (_, Err(error)) => return Err(self.open_failure(&error)),
        }
        Ok(())
    }

    pub fn open_thread(&mut self, peer: &mut Peer<RequestTag>, cx: &mut Context) {
        let mut params = thread_params(&self.session);
        for folder in &self.untrusted {
            params["config"]["projects"][folder] = json!({"trust_level": "untrusted"});
        }
        if self.saved.thread.is_empty() {
            return peer.request(cx, RequestTag::Handshake(Step::Start), "thread/start", params);
        }
        self.resume_tries += 1;
        params["threadId"] = self.thread().into();
        params["excludeTurns"] = true.into();
        params["modelProvider"] = json!(self.saved.model_provider);
        let mut method = "thread/resume";
        if let Some(turn) = &self.saved.fork_at {
            (method, params["lastTurnId"]) = ("thread/fork", turn.as_str().into());
        }
        peer.request(cx, RequestTag::Handshake(Step::Resume), method, params);
    }

    fn resume_failed(
        &mut self,
        error: Error,
        peer: &mut Peer<RequestTag>,
        cx: &mut Context,
    ) -> Result<(), Failure> {
        if error.message.contains("active writer") {
            if self.resume_tries >= MAX_RESUME_TRIES {
                let hint = "Close the other Codex that has it open, then send the message again.";
                return Err(Failure::other(format!("Codex's {}. {hint}", error.message)));
            }
            cx.set_timer(RESUME_RETRY_TIMER, RESUME_PAUSE_MS);
        } else if error.message.contains("is archived") && self.resume_tries < MAX_RESUME_TRIES {
            let params = json!({"threadId": self.thread()});
            peer.request(cx, RequestTag::Handshake(Step::Unarchive), "thread/unarchive", params);
        } else if error.message.contains("MCP server") {
            return Err(self.open_failure(&error));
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
    fn update_instructions(&self, peer: &mut Peer<RequestTag>, cx: &mut Context) {
        let text = match self.session.options.instructions.as_deref() {
            None | Some("") => "The user has withdrawn their standing instructions.".into(),
            Some(text) => {
                format!("These replace the user's earlier standing instructions:\n{text}")
            }
        };
        let content = json!([{"type": "input_text", "text": text}]);
        let items = json!([{"type": "message", "role": "developer", "content": content}]);
        let params = json!({"threadId": self.thread(), "items": items});
        peer.request(
            cx,
            RequestTag::Handshake(Step::UpdateInstructions),
            "thread/inject_items",
            params,
        );
    }

    fn finish(&mut self, cx: &mut Context) {
        self.saved.instructions = self.instructions_hash();
        self.save(cx);
        // A background server would keep the thread locked after the interface has quit.
        cx.offer_terminal(self.thread(), &["resume", "--no-daemon", self.thread()], &[]);
        let can = Capabilities { steer: true, version: self.version.take(), labels: Vec::new() };
        let can = [COMMANDS, EFFORT, MODELS].into_iter().fold(can, Capabilities::with_feature);
        cx.ready(can.with_attachments(&MEDIA_TYPES));
    }

    pub fn save_fork_point(&self, turn: &str, cx: &mut Context) {
        let mut saved = self.saved_json();
        saved["forkAt"] = turn.into();
        cx.save_fork_point(saved.to_string());
    }

    fn save(&self, cx: &mut Context) {
        cx.save_session(self.saved_json().to_string());
    }

    fn saved_json(&self) -> Value {
        let saved = &self.saved;
        json!({
            "thread": saved.thread,
            "used": saved.used,
            "instructions": saved.instructions,
            "chosenAt": saved.model_provider,
            "effort": saved.effort,
            "defaultEffort": saved.default_effort,
        })
    }

    /// Hashes the instructions. Another Rust version may hash differently, which only sends them
    /// once more.
    fn instructions_hash(&self) -> u64 {
        let text = self.session.options.instructions.as_deref().filter(|text| !text.is_empty());
        text.map_or(0, |text| {
            let mut hasher = DefaultHasher::new();
            text.hash(&mut hasher);
            hasher.finish()
        })
    }

    fn open_failure(&self, error: &Error) -> Failure {
        let class = FailureClass::of(None, &error.message, self.session.now);
        failure_with_hint(class, &format!("Codex could not open the thread: {}", error.message))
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
    let mut params = json!({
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
    });
    for mcp in session.extra_mcp_servers() {
        let env: Map<_, _> = mcp.env.into_iter().map(|(name, it)| (name, it.into())).collect();
        params["config"][format!("mcp_servers.{}", mcp.name)] =
            json!({"command": mcp.command, "args": mcp.args, "env": env});
    }
    params
}
