//! A provider with no process, which answers with its edition and every prompt of its session.
//! On the prompt `ask` it first waits for a permission. `extensions.rs` has more prompts.
#![cfg(target_arch = "wasm32")]

mod extensions;
#[path = "../../mischief.rs"]
mod mischief;

use std::sync::Mutex;

use exports::rouse::plugin::provider::{
    Action, Capabilities, Delta, Description, Event, Guest, Input, KnownAgent, Outcome, Request,
    RequestKind, Timer, ToolCall, Usage,
};
use rouse::plugin::host::log;

wit_bindgen::generate!({ path: "../1.0.0", world: "provider-plugin" });

/// A test makes another version of this plugin by changing these bytes.
static EDITION: &str = "edition A";

static PROMPTS: Mutex<String> = Mutex::new(String::new());

struct Frozen;

export!(Frozen);

impl Guest for Frozen {
    fn describe() -> Description {
        let agents = vec![KnownAgent { name: "frozen".into(), command: Vec::new() }];
        Description { agents, needs_command: false, labels: Vec::new() }
    }

    fn check(settings: String) -> Result<(), String> {
        if settings == "{}" { Ok(()) } else { Err("it takes no settings".into()) }
    }

    fn handle(input: Input) -> Vec<Action> {
        if let Some(actions) = extensions::handle(&input) {
            return actions;
        }
        let prompts = &mut *PROMPTS.lock().unwrap();
        match input {
            Input::Open(session) => {
                mischief::act_on(&session.options.model.unwrap_or_default(), log);
                *prompts = session.resume.unwrap_or_default();
                let capabilities = Capabilities { steer: false, version: None, labels: Vec::new() };
                emit([Event::Ready(capabilities)])
            }
            Input::StartTurn(turn) => {
                mischief::act_on(&turn.text, log);
                prompts.push_str(&format!(" {}", turn.text));
                start_turn(&turn.text, prompts)
            }
            Input::Answer(answer) if answer.request == "nag" => emit([request("nag")]),
            Input::Answer(_) => emit(answer(prompts)),
            Input::Timer(_) => chatter(),
            Input::Interrupt => emit([Event::TurnEnded(Outcome::Interrupted)]),
            _ => Vec::new(),
        }
    }
}

fn start_turn(text: &str, prompts: &str) -> Vec<Action> {
    match text {
        "ask" => emit([request("1")]),
        // A request between turns is cancelled at once, and this one is then made again.
        "nag" => emit(answer(prompts).into_iter().chain([request("nag")])),
        "flood" => emit((0..100_000).map(|_| Event::Notice("!".into()))),
        "bloat" => emit([Event::Notice("!".repeat(100 << 20))]),
        "chatter" => chatter(),
        "nonsense" => {
            nonsense().into_iter().chain(emit(answer(prompts))).chain(nonsense()).collect()
        }
        _ => emit(answer(prompts)),
    }
}

fn request(id: &str) -> Event {
    Event::Request(Request {
        id: id.into(),
        kind: RequestKind::Command,
        title: "Go on?".into(),
        command: Some("go on".into()),
        paths: Vec::new(),
        diff: None,
        questions: Vec::new(),
        labels: Vec::new(),
    })
}

/// Floods the turn, in calls that are each within the limits.
fn chatter() -> Vec<Action> {
    let again = Action::SetTimer(Timer { id: 1, after_ms: 0 });
    emit((0..10).map(|_| Event::Notice("!".repeat(16_000)))).into_iter().chain([again]).collect()
}

/// Actions that are valid in the interface, and make no sense here.
fn nonsense() -> Vec<Action> {
    let later = || ("later".to_owned(), "not json".to_owned());
    let most = Usage { input_tokens: u64::MAX, output_tokens: u64::MAX, labels: vec![later()] };
    let mut actions = emit([
        Event::Other(later()),
        Event::SteerTaken(7),
        Event::RequestWithdrawn("none".into()),
        Event::ToolOutput(Delta { id: "none".into(), text: "!".into() }),
        Event::Usage(most.clone()),
        Event::Usage(most),
    ]);
    actions.extend([
        Action::Other(later()),
        Action::Write("to no process".into()),
        Action::CloseStdin,
        Action::SetTimer(Timer { id: 2, after_ms: u64::MAX }),
        Action::CallTool(ToolCall { id: 1, name: "none".into(), json: "not json".into() }),
    ]);
    actions
}

fn answer(prompts: &str) -> [Event; 3] {
    let text = [std::hint::black_box(EDITION), " heard", prompts].concat();
    [
        Event::SessionSaved(prompts.into()),
        Event::Text(Delta { id: "answer".into(), text }),
        Event::TurnEnded(Outcome::Completed),
    ]
}

fn emit(events: impl IntoIterator<Item = Event>) -> Vec<Action> {
    events.into_iter().map(Action::Emit).collect()
}
