//! Drives any agent that speaks version 1 of the Agent Client Protocol.
//!
//! Messages are read as loose JSON. Agents differ from the schema and from each other, and one odd
//! field must not make a whole message unreadable.

mod auth;
mod call;
mod choice;
mod ending;
mod failure;
mod folders;
mod handshake;
mod known;
mod mode;
mod permission;
mod project;
mod prompt;
mod spend;
#[cfg(test)]
mod tests;
mod turn;

use std::collections::BTreeMap;

use rouse_sdk::provider::extension::AGENT_FOLDERS;
use rouse_sdk::provider::extension::{OVERLONG_LINE_END, PROJECT_FILES, UNSUPPORTED_ACTION};
use rouse_sdk::provider::jsonrpc::{Message, Peer};
use rouse_sdk::provider::{
    Answer, Context, Decision, Description, Event, Exit, Failure, Lenient, Mode, Outcome, Provider,
    Session, Turn,
};
use serde::Deserialize;
use serde_json::Value;

use choice::Choice;
use handshake::Stage;
use known::Agent;
use mode::ModeGuard;
use permission::PendingRequest;
use spend::Meter;
use turn::LiveTurn;

/// The most permission requests that may be open at once. More are cancelled.
const MAX_OPEN_REQUESTS: usize = 256;

/// The timers' ids.
const QUIET_TIMER: u64 = 0;
const COMMANDS_TIMER: u64 = 1;

const MODES: [(Mode, &str); 4] = [
    (Mode::ReadOnly, "read-only"),
    (Mode::ApprovalRequired, "approval-required"),
    (Mode::AutoAcceptEdits, "auto-accept-edits"),
    (Mode::FullAccess, "full-access"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Maps each of Rouse's modes to the id of one of the agent's.
    modes: BTreeMap<String, String>,
    /// The id of the one way in which to log in, when the agent asks for that.
    auth_method: Option<String>,
    /// For how long a completed turn waits for text that comes late.
    quiet_ms: Option<u64>,
}

/// What a request to the agent was for.
enum RequestTag {
    Handshake(Stage),
    Authenticate,
    Effort,
    Prompt,
    /// With the mode that the agent had moved to.
    RestoreMode(String),
}

pub struct Acp {
    /// `resume` is cleared if that session turns out to be lost.
    session: Session,
    settings: Settings,
    agent: Agent,
    peer: Peer<RequestTag>,
    handshake: handshake::State,
    /// The agent's id for the session.
    session_id: String,
    turn: Option<LiveTurn>,
    pending: Vec<PendingRequest>,
    last_request_id: u64,
    /// The project has a config of its own that must not be loaded.
    distrusts_project: bool,
    untried_logins: Vec<String>,
    mode: ModeGuard,
    meter: Meter,
    /// The names of the agent's commands, once it has listed them.
    commands: Option<Vec<String>>,
    /// The effort to go back to, while Rouse has set another.
    default_effort: Option<String>,
    /// The agent has sent text after answering a prompt.
    sends_late: bool,
    /// What it has said since a completed turn ended.
    late_text: Option<String>,
}

impl Provider for Acp {
    type Settings = Settings;

    fn describe() -> Description {
        Description { needs_command: true, ..Description::of(known::COMMANDS) }
    }

    fn check(settings: &Settings) -> Result<(), String> {
        let names = MODES.map(|(_, name)| name);
        match settings.modes.keys().find(|key| !names.contains(&key.as_str())) {
            Some(key) => Err(format!("`modes`: `{key}` is not one of {}", names.join(", "))),
            None => Ok(()),
        }
    }

    fn open(session: Session, settings: Settings, cx: &mut Context) -> Result<Self, Failure> {
        if session.has_feature(AGENT_FOLDERS) {
            cx.agent_folders(folders::of(Agent::from_command(&session.command)));
        }
        let mut acp = Self {
            agent: Agent::from_command(&session.command),
            session,
            settings,
            peer: Peer::new(),
            handshake: handshake::State::default(),
            session_id: String::new(),
            turn: None,
            pending: Vec::new(),
            last_request_id: 0,
            distrusts_project: false,
            untried_logins: Vec::new(),
            mode: ModeGuard::default(),
            meter: Meter::default(),
            commands: None,
            default_effort: None,
            sends_late: false,
            late_text: None,
        };
        acp.inspect_project(cx);
        Ok(acp)
    }

    fn start_turn(&mut self, turn: Turn, cx: &mut Context) {
        self.begin_turn(turn, cx);
    }

    fn interrupt(&mut self, cx: &mut Context) {
        self.cancel_turn(Outcome::Interrupted, cx);
    }

    fn answer(&mut self, answer: Answer, cx: &mut Context) {
        let Some(at) = self.pending.iter().position(|request| request.id == answer.request) else {
            return;
        };
        let request = self.pending.remove(at);
        if answer.decision == Decision::Cancel {
            self.interrupt(cx);
        }
        self.mode.accepted_for_session |= answer.decision == Decision::AcceptForSession;
        self.peer.reply(cx, request.rpc_id, permission::reply(&request.options, answer.decision));
    }

    fn line(&mut self, line: &str, cx: &mut Context) {
        for message in self.peer.receive_all(cx, line) {
            self.receive(message, cx);
        }
    }

    fn overlong_line(&mut self, start: &str, cx: &mut Context) {
        if let Some(message) = self.peer.receive_overlong(cx, start) {
            self.receive(message, cx);
        }
    }

    fn timer(&mut self, id: u64, cx: &mut Context) {
        match id {
            QUIET_TIMER => self.on_quiet(cx),
            _ => self.on_commands(&Value::Null, cx),
        }
    }

    fn project_files(&mut self, paths: Vec<String>, cx: &mut Context) {
        self.on_project_files(&paths, cx);
    }

    fn list_models(&mut self, cx: &mut Context) {
        cx.models(&choice::models(&self.handshake.offers));
    }

    fn extension_input(&mut self, name: &str, value: &str, cx: &mut Context) {
        match (name, value) {
            (OVERLONG_LINE_END, _) => self.peer.receive_overlong_end(cx, value),
            (UNSUPPORTED_ACTION, PROJECT_FILES) => {
                self.distrusts_project = true;
                self.launch(cx);
            }
            _ => {}
        }
    }

    fn exited(&mut self, _: Exit, cx: &mut Context) {
        match self.turn.take() {
            Some(LiveTurn { outcome: Some(outcome), .. }) => cx.end_turn(outcome),
            Some(_) => {}
            None => self.on_exit_in_handshake(cx),
        }
    }
}

impl Acp {
    fn receive(&mut self, message: Message<RequestTag>, cx: &mut Context) {
        match message {
            Message::Response { call, result } => match (call, result) {
                (RequestTag::Handshake(stage), result) => {
                    if let Err(failure) = self.advance(stage, result, cx) {
                        cx.fail(failure);
                    }
                }
                (RequestTag::Authenticate, _) => self.on_login_tried(cx),
                (RequestTag::Effort, result) => self.on_effort_set(result, cx),
                (RequestTag::Prompt, result) => self.on_prompt_answered(result, cx),
                (RequestTag::RestoreMode(mode), Err(error)) => {
                    self.on_restore_refused(mode, &error, cx);
                }
                (RequestTag::RestoreMode(_), Ok(_)) => {}
            },
            Message::Request { id, method, params } => match method.as_str() {
                "session/request_permission" => self.ask(id, &params, cx),
                _ => self.peer.refuse_unknown(cx, id, &method),
            },
            Message::Notification { method, params } => match method.as_str() {
                "session/update" if self.is_ours(&params) => self.on_update(&params["update"], cx),
                "$/cancel_request" => {
                    self.cancel_requests_if(cx, |request| request.rpc_id == params["requestId"]);
                }
                _ => {}
            },
        }
    }

    /// An update may come before the reply that names the session.
    fn is_ours(&self, update: &Value) -> bool {
        let id = update["sessionId"].as_str();
        id.is_none_or(|id| id == self.session_id || self.session_id.is_empty())
    }

    fn on_update(&mut self, update: &Value, cx: &mut Context) {
        match update["sessionUpdate"].text() {
            "available_commands_update" => self.on_commands(&update["availableCommands"], cx),
            "usage_update" => self.meter.update(update, cx),
            "current_mode_update" => {
                if let Some(id) = update["currentModeId"].as_str().or(update["modeId"].as_str()) {
                    self.on_mode_changed(id, cx);
                }
            }
            "config_option_update" => {
                self.handshake.update_offers(update);
                if let Some(id) = Choice::of(update, "mode").and_then(|choice| choice.current) {
                    self.on_mode_changed(id, cx);
                }
            }
            _ => self.on_output(update, cx),
        }
    }

    /// The protocol has no system prompt, but the known agents put an MCP server's instructions
    /// there. Gemini starts no server in a folder that it distrusts.
    fn shows_server_instructions(&self) -> bool {
        match self.agent {
            Agent::Opencode => true,
            Agent::Gemini => !self.distrusts_project,
            Agent::Other => false,
        }
    }

    fn ask(&mut self, rpc_id: Value, params: &Value, cx: &mut Context) {
        let options = params["options"].clone();
        let turn = self.turn.as_mut().filter(|turn| turn.outcome.is_none());
        let Some(turn) = turn.filter(|_| self.pending.len() < MAX_OPEN_REQUESTS) else {
            return self.peer.reply(cx, rpc_id, permission::reply(&options, Decision::Cancel));
        };
        let call = turn.call_to_approve(&params["toolCall"], cx);
        if self.agent.is_call_to(&self.session.mcp.name, &call) {
            return self.peer.reply(cx, rpc_id, permission::reply(&options, Decision::Accept));
        }
        // An agent may use a request's id again, and a late answer must not reach the new one.
        self.last_request_id += 1;
        let id = self.last_request_id.to_string();
        cx.ask(permission::request(&id, &call, self.agent));
        self.pending.push(PendingRequest { id, rpc_id, options });
    }

    fn cancel_requests(&mut self, cx: &mut Context) {
        self.cancel_requests_if(cx, |_| true);
    }

    fn cancel_requests_if(&mut self, cx: &mut Context, wanted: impl Fn(&PendingRequest) -> bool) {
        for request in self.pending.extract_if(.., |request| wanted(request)) {
            self.peer.reply(
                cx,
                request.rpc_id,
                permission::reply(&request.options, Decision::Cancel),
            );
            cx.emit(Event::RequestWithdrawn(request.id));
        }
    }
}

rouse_sdk::export_provider!(Acp);
