//! Drives any agent that speaks version 1 of the Agent Client Protocol.
//!
//! Messages are read as loose JSON. Agents differ from the schema and from each other, and one odd
//! field must not cost a whole message.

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
use permission::Asked;
use turn::Live;

/// An agent may ask for several things at once, but not without end.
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
    /// For each of Rouse's modes, the id of the agent's own.
    modes: BTreeMap<String, String>,
}

/// What a request to the agent was for.
enum Call {
    Handshake(Stage),
    Prompt,
}

pub struct Acp {
    /// `resume` is cleared if that session turns out to be lost.
    session: Session,
    settings: Settings,
    agent: Agent,
    peer: Peer<Call>,
    handshake: handshake::State,
    /// The agent's own name for the session.
    session_id: String,
    turn: Option<Live>,
    asked: Vec<Asked>,
    requests_seen: u64,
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
            agent: Agent::run_by(&session.command),
            session,
            settings,
            peer: Peer::new(),
            handshake: handshake::State::default(),
            session_id: String::new(),
            turn: None,
            asked: Vec::new(),
            requests_seen: 0,
        };
        acp.launch(cx);
        Ok(acp)
    }

    fn start_turn(&mut self, turn: Turn, cx: &mut Context) {
        self.before_turn(&turn.options, cx);
        let params = json!({"sessionId": self.session_id, "prompt": self.prompt(&turn)});
        self.peer.request(cx, Call::Prompt, "session/prompt", params);
        self.turn = Some(Live::new(self.agent, turn.now));
    }

    fn interrupt(&mut self, cx: &mut Context) {
        let Some(turn) = self.turn.as_mut().filter(|turn| turn.ends_as.is_none()) else { return };
        turn.ends_as = Some(Outcome::Interrupted);
        self.peer.notify(cx, "session/cancel", json!({"sessionId": self.session_id}));
        // An agent that waits for an answer does not notice the cancellation.
        self.cancel_requests(cx);
    }

    fn answer(&mut self, answer: Answer, cx: &mut Context) {
        let Some(at) = self.asked.iter().position(|asked| asked.id == answer.request) else {
            return;
        };
        let asked = self.asked.remove(at);
        if answer.decision == Decision::Cancel {
            self.interrupt(cx);
        }
        self.peer.reply(cx, asked.rpc_id, permission::reply(&asked.options, answer.decision));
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
            Some(Live { ends_as: Some(outcome), .. }) => cx.end_turn(outcome),
            Some(_) => {}
            None => self.exited_in_handshake(cx),
        }
    }
}

impl Acp {
    fn receive(&mut self, message: Message<Call>, cx: &mut Context) {
        match message {
            Message::Response { call: Call::Handshake(stage), result } => {
                if let Err(failure) = self.advance(stage, result, cx) {
                    cx.fail(failure);
                }
            }
            Message::Response { call: Call::Prompt, result } => self.end_turn(result, cx),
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
                    self.cancel_requests_if(cx, |asked| asked.rpc_id == params["requestId"]);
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
        let turn = self.turn.as_mut().filter(|turn| turn.ends_as.is_none());
        let Some(turn) = turn.filter(|_| self.asked.len() < MAX_OPEN_REQUESTS) else {
            return self.peer.reply(cx, rpc_id, permission::reply(&options, Decision::Cancel));
        };
        let call = turn.call_to_approve(&params["toolCall"], cx);
        if self.agent.is_call_to(&self.session.mcp.name, &call) {
            return self.peer.reply(cx, rpc_id, permission::reply(&options, Decision::Accept));
        }
        // An agent may use a request's id again, and a late answer must not reach the new one.
        self.requests_seen += 1;
        let id = self.requests_seen.to_string();
        cx.ask(permission::request(&id, &call, self.agent));
        self.asked.push(Asked { id, rpc_id, options });
    }

    fn cancel_requests(&mut self, cx: &mut Context) {
        self.cancel_requests_if(cx, |_| true);
    }

    fn cancel_requests_if(&mut self, cx: &mut Context, wanted: impl Fn(&Asked) -> bool) {
        for asked in self.asked.extract_if(.., |asked| wanted(asked)) {
            self.peer.reply(cx, asked.rpc_id, permission::reply(&asked.options, Decision::Cancel));
            cx.emit(Event::RequestWithdrawn(asked.id));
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
            Err(error) => Outcome::Failed(failure::of(&error, self.agent, turn.began)),
        };
        // Agents answer a cancellation with `end_turn` or an error too.
        cx.end_turn(turn.ends_as.unwrap_or(outcome));
    }

    /// Says what could not be said outside a turn, and saves a session that is about to exist.
    fn before_turn(&mut self, options: &Options, cx: &mut Context) {
        for notice in self.handshake.notices.drain(..) {
            cx.notice(notice);
        }
        if options.model != self.session.options.model {
            self.session.options.model.clone_from(&options.model);
            cx.notice(
                "This agent can't resume, so its model stays. Start a new thread to change it.",
            );
        }
        // Some agents store a session only with its first prompt.
        if self.handshake.can_resume() && self.session.resume.is_none() {
            self.session.resume = Some(self.session_id.clone());
            cx.save_session(&self.session_id);
        }
    }
}

/// An array's items. Anything else has none.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

rouse_sdk::export_provider!(Acp);
