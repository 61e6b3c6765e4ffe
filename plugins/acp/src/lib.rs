//! Drives any agent that speaks version 1 of the Agent Client Protocol.
//!
//! Messages are read as loose JSON. Agents differ from the schema and from each other, and one odd
//! field must not make a whole message unreadable.

mod call;
mod failure;
mod handshake;
mod known;
mod permission;
#[cfg(test)]
mod tests;
mod turn;

use std::collections::BTreeMap;

use rouse_sdk::provider::jsonrpc::{Error, Message, Peer};
use rouse_sdk::provider::{
    Answer, Context, Decision, Description, Event, Exit, Failure, Mode, Options, Outcome, Provider,
    Session, Turn,
};
use serde::Deserialize;
use serde_json::{Value, json};

use handshake::Stage;
use known::Agent;
use permission::PendingRequest;
use turn::LiveTurn;

/// The most permission requests that may be open at once. More are cancelled.
const MAX_OPEN_REQUESTS: usize = 256;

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
}

/// What a request to the agent was for.
enum RequestTag {
    Handshake(Stage),
    Prompt,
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
        };
        acp.launch(cx);
        Ok(acp)
    }

    fn start_turn(&mut self, turn: Turn, cx: &mut Context) {
        self.before_turn(&turn.options, cx);
        let params = json!({"sessionId": self.session_id, "prompt": self.prompt(&turn)});
        self.peer.request(cx, RequestTag::Prompt, "session/prompt", params);
        self.turn = Some(LiveTurn::new(self.agent, turn.now));
    }

    fn interrupt(&mut self, cx: &mut Context) {
        let Some(turn) = self.turn.as_mut().filter(|turn| turn.forced_outcome.is_none()) else {
            return;
        };
        turn.forced_outcome = Some(Outcome::Interrupted);
        self.peer.notify(cx, "session/cancel", json!({"sessionId": self.session_id}));
        // An agent that waits for an answer does not notice the cancellation.
        self.cancel_requests(cx);
    }

    fn answer(&mut self, answer: Answer, cx: &mut Context) {
        let Some(at) = self.pending.iter().position(|request| request.id == answer.request) else {
            return;
        };
        let request = self.pending.remove(at);
        if answer.decision == Decision::Cancel {
            self.interrupt(cx);
        }
        self.peer.reply(cx, request.rpc_id, permission::reply(&request.options, answer.decision));
    }

    fn line(&mut self, line: &str, cx: &mut Context) {
        if let Some(message) = self.peer.receive(line) {
            self.receive(message, cx);
        }
    }

    fn overlong_line(&mut self, start: &str, cx: &mut Context) {
        if let Some(message) = self.peer.receive_overlong(cx, start) {
            self.receive(message, cx);
        }
    }

    fn exited(&mut self, _: Exit, cx: &mut Context) {
        match self.turn.take() {
            Some(LiveTurn { forced_outcome: Some(outcome), .. }) => cx.end_turn(outcome),
            Some(_) => {}
            None => self.on_exit_in_handshake(cx),
        }
    }
}

impl Acp {
    fn receive(&mut self, message: Message<RequestTag>, cx: &mut Context) {
        match message {
            Message::Response { call: RequestTag::Handshake(stage), result } => {
                if let Err(failure) = self.advance(stage, result, cx) {
                    cx.fail(failure);
                }
            }
            Message::Response { call: RequestTag::Prompt, result } => self.end_turn(result, cx),
            Message::Request { id, method, params } => match method.as_str() {
                "session/request_permission" => self.ask(id, &params, cx),
                _ => self.peer.refuse_unknown(cx, id, &method),
            },
            Message::Notification { method, params } => match (method.as_str(), &mut self.turn) {
                // Outside a turn, updates are the history that a resumed session replays.
                ("session/update", Some(turn))
                    if params["sessionId"].as_str().is_none_or(|id| id == self.session_id) =>
                {
                    turn.update(&params["update"], cx);
                }
                ("$/cancel_request", _) => {
                    self.cancel_requests_if(cx, |request| request.rpc_id == params["requestId"]);
                }
                _ => {}
            },
        }
    }

    /// The prompt's blocks. The user's text is the last, and is never changed.
    fn prompt(&self, turn: &Turn) -> Vec<Value> {
        let instructions = turn.options.instructions.as_deref().filter(|text| !text.is_empty());
        let preface = match instructions {
            Some(text) if !self.agent.shows_server_instructions() => {
                Some(format!("<standing-instructions>\n{text}\n</standing-instructions>\n\n"))
            }
            // Agents take such a prompt for a command, and may drop one that they don't know.
            _ if turn.text.trim_start().starts_with(self.agent.command_prefixes()) => {
                Some("Message:\n".into())
            }
            _ => None,
        };
        let texts = preface.iter().chain([&turn.text]);
        texts.map(|text| json!({"type": "text", "text": text})).collect()
    }

    fn ask(&mut self, rpc_id: Value, params: &Value, cx: &mut Context) {
        let options = params["options"].clone();
        let turn = self.turn.as_mut().filter(|turn| turn.forced_outcome.is_none());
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

    fn end_turn(&mut self, reply: Result<Value, Error>, cx: &mut Context) {
        let Some(turn) = self.turn.take() else { return };
        self.cancel_requests(cx);
        let outcome = match reply {
            Ok(reply) => {
                turn::report_usage(&reply, cx);
                failure::outcome(&reply, self.agent)
            }
            Err(error) => Outcome::Failed(failure::of(&error, self.agent, turn.started_at)),
        };
        // Agents answer a cancellation with `end_turn` or an error too.
        cx.end_turn(turn.forced_outcome.unwrap_or(outcome));
    }

    /// Emits the notices that need a turn, and saves the session before its first prompt.
    fn before_turn(&mut self, options: &Options, cx: &mut Context) {
        for notice in self.handshake.notices.drain(..) {
            cx.notice(notice);
        }
        if options.model != self.session.options.model {
            self.session.options.model.clone_from(&options.model);
            cx.notice(
                "This agent can't resume, so it keeps its current model. Start a new thread to change it.",
            );
        }
        // Some agents store a session only with its first prompt.
        if self.handshake.can_resume() && self.session.resume.is_none() {
            self.session.resume = Some(self.session_id.clone());
            cx.save_session(&self.session_id);
        }
    }
}

rouse_sdk::export_provider!(Acp);
