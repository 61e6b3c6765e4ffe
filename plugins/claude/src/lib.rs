//! The provider for Claude Code, which it drives as `claude -p` with JSON streams both ways.

mod control;
mod folders;
mod guard;
mod handshake;
mod launch;
mod outcome;
mod plan;
mod prompt;
mod requests;
#[cfg(test)]
mod tests;
mod tools;
mod transcript;
mod turn;

use rouse_sdk::provider::extension::AGENT_FOLDERS;
use rouse_sdk::provider::{
    Answer, Context, Decision, Description, Exit, Failure, Lenient, Provider, Session, Steer, Turn,
    Uuids,
};
use serde_json::Value;

use control::{Control, RequestTag};
use handshake::Handshake;
use requests::Requests;
use transcript::Transcript;
use turn::{Background, Run};

rouse_sdk::export_provider!(Claude);

pub struct Claude {
    ids: Uuids,
    control: Control,
    handshake: Handshake,
    /// What Rouse sees as the live turn.
    run: Option<Run>,
    background: Background,
    transcript: Transcript,
    requests: Requests,
    /// The effort that Rouse last set.
    effort: Option<String>,
}

impl Provider for Claude {
    type Settings = ();

    fn describe() -> Description {
        Description::of(&[("claude", &["claude"])])
    }

    fn open(session: Session, (): (), cx: &mut Context) -> Result<Self, Failure> {
        if session.has_feature(AGENT_FOLDERS) {
            cx.agent_folders(&[folders::HOME]);
        }
        let mut this = Self {
            ids: Uuids::new(&session.seed),
            control: Control::default(),
            run: None,
            effort: None,
            background: Background::default(),
            transcript: Transcript::default(),
            requests: Requests::new(&session.mcp.name),
            handshake: Handshake::new(session, cx),
        };
        this.handshake.launch(&mut this.ids, &mut this.control, cx);
        Ok(this)
    }

    fn start_turn(&mut self, turn: Turn, cx: &mut Context) {
        self.prompt(turn, cx);
    }

    fn steer(&mut self, steer: Steer, cx: &mut Context) {
        self.send_steer(steer, cx);
    }

    fn interrupt(&mut self, cx: &mut Context) {
        self.stop(cx);
    }

    fn answer(&mut self, answer: Answer, cx: &mut Context) {
        if self.requests.answer(&answer, cx) && answer.decision == Decision::Cancel {
            self.stop(cx);
        }
    }

    fn line(&mut self, line: &str, cx: &mut Context) {
        match line.parse::<Value>() {
            Ok(message) => self.receive(&message, cx),
            Err(_) if line.trim().is_empty() => {}
            Err(_) => {
                let start = &line[..line.floor_char_boundary(200)];
                rouse_sdk::log(&format!("skipped a line that is not protocol: {start}"));
            }
        }
    }

    fn overlong_line(&mut self, start: &str, cx: &mut Context) {
        if let Some(substitute) = control::overlong(start) {
            self.receive(&substitute, cx);
        }
    }

    fn list_models(&mut self, cx: &mut Context) {
        cx.models(&self.handshake.catalog.models);
    }

    fn exited(&mut self, exit: Exit, cx: &mut Context) {
        self.handshake.exited(&exit, &mut self.ids, &mut self.control, cx);
    }
}

impl Claude {
    fn receive(&mut self, message: &Value, cx: &mut Context) {
        let id = message["request_id"].text();
        match message["type"].text() {
            "control_response" => self.on_reply(&message["response"], cx),
            "control_request" => {
                if let Some(request) = self.requests.read(id, &message["request"], cx) {
                    self.open_run(cx);
                    cx.ask(request);
                }
            }
            "control_cancel_request" => self.requests.withdraw(id, cx),
            "result" if !self.handshake.is_done() => self.handshake.on_early_result(message, cx),
            _ if !self.handshake.is_done() => {}
            _ => self.on_message(message, cx),
        }
        self.end_run_if_done(cx);
    }

    fn on_reply(&mut self, reply: &Value, cx: &mut Context) {
        match self.control.take(reply) {
            Some(RequestTag::Effort) if reply["subtype"] != "success" => {
                self.effort = None;
                cx.notice(format!("The effort was not set: {}", reply["error"].text()));
            }
            Some(RequestTag::Effort | RequestTag::Stop) | None => {}
            Some(call) => {
                if let Err(failure) = self.handshake.on_reply(call, reply, &mut self.control, cx) {
                    cx.fail(failure);
                }
            }
        }
    }
}
