//! A provider with no process, which answers with its edition and every prompt of its session.
//! On the prompt `ask` it first waits for a permission.
#![cfg(target_arch = "wasm32")]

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

static HEARD: Mutex<String> = Mutex::new(String::new());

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
        let heard = &mut *HEARD.lock().unwrap();
        match input {
            Input::Open(session) => {
                mischief::act_on(&session.options.model.unwrap_or_default(), log);
                *heard = session.resume.unwrap_or_default();
                let capabilities = Capabilities { steer: false, version: None, labels: Vec::new() };
                emit([Event::Ready(capabilities)])
            }
            Input::StartTurn(turn) => {
                mischief::act_on(&turn.text, log);
                heard.push_str(&format!(" {}", turn.text));
                start_turn(&turn.text, heard)
            }
            Input::Answer(_) => emit(answer(heard)),
            Input::Timer(_) => chatter(),
            Input::Interrupt => emit([Event::TurnEnded(Outcome::Interrupted)]),
            _ => Vec::new(),
        }
    }
}

fn start_turn(text: &str, heard: &str) -> Vec<Action> {
    match text {
        "ask" => emit([Event::Request(Request {
            id: "1".into(),
            kind: RequestKind::Command,
            title: "Go on?".into(),
            command: Some("go on".into()),
            paths: Vec::new(),
            diff: None,
            questions: Vec::new(),
            labels: Vec::new(),
        })]),
        "flood" => emit((0..100_000).map(|_| Event::Notice("!".into()))),
        "bloat" => emit([Event::Notice("!".repeat(100 << 20))]),
        "chatter" => chatter(),
        "nonsense" => nonsense().into_iter().chain(emit(answer(heard))).chain(nonsense()).collect(),
        _ => emit(answer(heard)),
    }
}

/// A flood in calls that are each within the limits.
fn chatter() -> Vec<Action> {
    let again = Action::SetTimer(Timer { id: 1, after_ms: 0 });
    emit((0..10).map(|_| Event::Notice("!".repeat(16_000)))).into_iter().chain([again]).collect()
}

/// Each is of a known type, or in the room that was left for later ones, and none makes sense.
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

fn answer(heard: &str) -> [Event; 3] {
    let text = [std::hint::black_box(EDITION), " heard", heard].concat();
    [
        Event::SessionSaved(heard.into()),
        Event::Text(Delta { id: "answer".into(), text }),
        Event::TurnEnded(Outcome::Completed),
    ]
}

fn emit(events: impl IntoIterator<Item = Event>) -> Vec<Action> {
    events.into_iter().map(Action::Emit).collect()
}
