//! The provider for Codex, which it drives as `codex app-server`.

mod failure;
mod folders;
mod handshake;
mod items;
mod prompt;
mod requests;
mod spend;
#[cfg(test)]
mod tests;
mod turn;

use rouse_sdk::provider::extension::AGENT_FOLDERS;
use rouse_sdk::provider::extension::OVERLONG_LINE_END;
use rouse_sdk::provider::jsonrpc::{Error, Message, Peer};
use rouse_sdk::provider::{
    Answer, Context, Decision, Description, Event, Failure, Launch, Model, Provider, Session,
    Steer, Turn,
};
use serde_json::Value;

use handshake::{Handshake, Step};
use items::Items;
use requests::{Answered, Requests};
use spend::Unreported;
use turn::{Run, Thread};

rouse_sdk::export_provider!(Codex);

pub struct Codex {
    peer: Peer<RequestTag>,
    handshake: Handshake,
    /// The conversation that Rouse prompts.
    main: Thread,
    /// The threads that the main one spawned. Their events share the pipe.
    subagents: Vec<Thread>,
    /// Whether Rouse was last told that subagents are running.
    background: bool,
    /// The ids of the commands that are running. They may outlive their turns.
    commands: Vec<String>,
    kept_warm: bool,
    /// What Rouse sees as the live turn.
    run: Option<Run>,
    items: Items,
    requests: Requests,
    unreported: Unreported,
}

/// What a request to Codex was for.
enum RequestTag {
    Handshake(Step),
    Prompt,
    /// The skills, one of which this turn names.
    Skills(Box<Turn>),
    /// A message with the answers to questions that did not block the turn.
    Answers,
    /// The next page of models, after these.
    Models(Vec<Vec<Model>>),
    Steer(u64),
    Interrupt,
    EndCommands,
}

/// The timers' ids.
const RESUME_RETRY_TIMER: u64 = 0;
const STALL_TIMER: u64 = 1;
const SUBAGENT_START_TIMER: u64 = 2;

impl Provider for Codex {
    type Settings = ();

    fn describe() -> Description {
        Description::of(&[("codex", &["codex"])])
    }

    fn open(session: Session, (): (), cx: &mut Context) -> Result<Self, Failure> {
        if session.has_feature(AGENT_FOLDERS) {
            cx.agent_folders(&[folders::HOME]);
        }
        cx.launch(Launch { args: vec!["app-server".into()], ..Launch::default() });
        let mut peer = Peer::unversioned();
        Ok(Self {
            requests: Requests::new(session.options.mode),
            handshake: Handshake::begin(session, &mut peer, cx),
            peer,
            main: Thread::default(),
            subagents: Vec::new(),
            background: false,
            commands: Vec::new(),
            kept_warm: false,
            run: None,
            items: Items::default(),
            unreported: Unreported::default(),
        })
    }

    fn start_turn(&mut self, turn: Turn, cx: &mut Context) {
        self.prompt(turn, cx);
    }

    fn steer(&mut self, steer: Steer, cx: &mut Context) {
        self.send_steer(steer, cx);
    }

    fn interrupt(&mut self, cx: &mut Context) {
        self.stop(cx);
        self.reconcile(cx);
    }

    fn answer(&mut self, answer: Answer, cx: &mut Context) {
        match self.requests.answer(&answer, &self.peer, cx) {
            Answered::TooLate => {}
            // Codex itself would end only the turn that asked, and only for some kinds of request.
            _ if answer.decision == Decision::Cancel => self.stop(cx),
            Answered::ByMessage(text) => self.send_answers(&text, cx),
            Answered::Directly => {}
        }
        self.reconcile(cx);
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

    fn extension_input(&mut self, name: &str, value: &str, cx: &mut Context) {
        if name == OVERLONG_LINE_END {
            self.peer.receive_overlong_end(cx, value);
        }
    }

    fn project_files(&mut self, paths: Vec<String>, _: &mut Context) {
        self.handshake.distrust(&paths);
    }

    fn list_models(&mut self, cx: &mut Context) {
        self.request_models(Vec::new(), &Value::Null, cx);
    }

    fn timer(&mut self, id: u64, cx: &mut Context) {
        match id {
            RESUME_RETRY_TIMER => self.handshake.open_thread(&mut self.peer, cx),
            STALL_TIMER => self.fail_if_stalled(cx),
            _ => self.subagents.iter_mut().for_each(|subagent| subagent.turn_pending = false),
        }
        self.reconcile(cx);
    }
}

impl Codex {
    fn receive(&mut self, message: Message<RequestTag>, cx: &mut Context) {
        match message {
            Message::Notification { method, params } => self.on_notification(&method, &params, cx),
            Message::Request { id, method, params } => self.on_request(id, &method, &params, cx),
            Message::Response { call, result } => self.on_reply(call, result, cx),
        }
        self.reconcile(cx);
    }

    fn on_reply(&mut self, call: RequestTag, result: Result<Value, Error>, cx: &mut Context) {
        match (call, result) {
            (RequestTag::Handshake(step), result) => {
                if let Err(failure) = self.handshake.on_reply(step, result, &mut self.peer, cx) {
                    cx.fail(failure);
                }
                self.main.id = self.handshake.thread().into();
            }
            (RequestTag::Prompt | RequestTag::Skills(_) | RequestTag::Answers, Err(error)) => {
                self.on_prompt_error(&error, cx);
            }
            (RequestTag::Skills(turn), Ok(listed)) => self.run_skill(&turn, &listed, cx),
            (RequestTag::Answers, Ok(started)) => self.on_answers_sent(&started["turn"]),
            (RequestTag::Models(pages), Ok(page)) => self.on_models(pages, &page, cx),
            (RequestTag::Models(_), Err(error)) => {
                cx.fail(Failure::other(format!(
                    "Codex did not list its models: {}",
                    error.message
                )));
            }
            (RequestTag::Steer(id), Err(_)) => cx.emit(Event::SteerMissed(id)),
            (RequestTag::EndCommands, _) => self.on_commands_ended(),
            // Later events report the outcome of these requests.
            (RequestTag::Prompt | RequestTag::Steer(_) | RequestTag::Interrupt, _) => {}
        }
    }

    fn on_request(&mut self, id: Value, method: &str, params: &Value, cx: &mut Context) {
        let Some(request) = self.requests.read(&id, method, params, &self.items) else {
            return self.peer.refuse_unknown(cx, id, method);
        };
        self.open_run_for_subagents(cx);
        cx.ask(request);
    }
}
