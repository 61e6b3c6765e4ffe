//! Prompts that use the host's extensions.
//!
//! - `features` answers with the session's labels.
//! - `do NAME` sends the action `other((NAME, "true"))`, and answers with the host's replies.
//! - `repeat NAME` does the same, but sends the action again after each reply.
//! - `turns` answers with the number of turns that this instance has had.

use std::sync::Mutex;

use crate::emit;
use crate::exports::rouse::plugin::provider::{Action, Delta, Event, Input, Outcome, Timer};

/// This timer ends the turn. The host delivers all replies before any timer.
const END_TIMER: u64 = 9;

struct State {
    labels: String,
    turns: u32,
    /// Whether to send the action again after each reply, in a turn that shows the replies.
    repeats: Option<bool>,
}

static STATE: Mutex<State> = Mutex::new(State { labels: String::new(), turns: 0, repeats: None });

/// Returns none for an input that the rest of the plugin handles.
pub fn handle(input: &Input) -> Option<Vec<Action>> {
    let state = &mut *STATE.lock().unwrap();
    match input {
        Input::Open(session) => {
            state.labels = session.labels.iter().map(|(k, v)| [k, "=", v, ";"].concat()).collect();
            None
        }
        Input::StartTurn(turn) => {
            state.turns += 1;
            match turn.text.split_once(' ').unwrap_or((&turn.text, "")) {
                ("features", _) => Some(end_with(&state.labels)),
                ("turns", _) => Some(end_with(&state.turns.to_string())),
                (verb @ ("do" | "repeat"), name) => {
                    state.repeats = Some(verb == "repeat");
                    Some(vec![other(name), Action::SetTimer(Timer { id: END_TIMER, after_ms: 0 })])
                }
                _ => None,
            }
        }
        Input::Other((kind, name)) => {
            let again = state.repeats?.then(|| other(name));
            Some(
                [Action::Emit(text(&format!("{kind}={name};")))].into_iter().chain(again).collect(),
            )
        }
        Input::Timer(END_TIMER) => {
            state.repeats = None;
            Some(end_with("done"))
        }
        _ => None,
    }
}

fn other(name: &str) -> Action {
    Action::Other((name.into(), "true".into()))
}

fn text(text: &str) -> Event {
    Event::Text(Delta { id: "answer".into(), text: text.into() })
}

/// The session is saved so that the instance can be evicted.
fn end_with(answer: &str) -> Vec<Action> {
    emit([Event::SessionSaved(String::new()), text(answer), Event::TurnEnded(Outcome::Completed)])
}
