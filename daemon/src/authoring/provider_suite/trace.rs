//! Shows, keeps and records what passes between the host and a provider under test.

use std::collections::VecDeque;

use rouse_agent::Traffic;
use rouse_cli::out;
use rouse_cli::text::one_line;
use rouse_wasm::wit::{Action, Input};
use serde_json::{Value, json};

/// How much of the traffic a failed check shows.
const LAST_LINES: usize = 12;
const SHORT_COLUMNS: usize = 200;
const TRACED_COLUMNS: usize = 4000;
const MAX_RECORDING_BYTES: usize = 64 << 20;

/// The traffic of one check.
#[derive(Default)]
pub struct Trace {
    is_printed: bool,
    last: VecDeque<String>,
    /// The agent's standard input and output, as `testing::Recording` reads them.
    pub recording: String,
}

impl Trace {
    pub fn new(is_printed: bool) -> Self {
        Self { is_printed, ..Self::default() }
    }

    pub fn add(&mut self, traffic: Traffic) {
        match traffic {
            Traffic::Input(Input::Line(line)) => self.add_line("recv", line),
            Traffic::Action(Action::Write(text)) => {
                text.lines().for_each(|line| self.add_line("send", line));
            }
            // These two would show the variables and files that hold secrets.
            Traffic::Input(Input::Open(_)) => self.show("call", "open"),
            Traffic::Action(Action::Launch(launch)) => self.show("launch", &launch.args.join(" ")),
            Traffic::Input(Input::Other((name, value))) => {
                self.show("call", &format!("{name} {value}"))
            }
            Traffic::Action(Action::Other((name, value))) => {
                self.show("do", &format!("{name} {value}"))
            }
            Traffic::Input(input) => self.show("call", &format!("{input:?}")),
            Traffic::Action(Action::Emit(event)) => self.show("emit", &format!("{event:?}")),
            Traffic::Action(action) => self.show("do", &format!("{action:?}")),
        }
    }

    /// The last lines, each after a line feed and an indent.
    pub fn tail(&self) -> String {
        self.last.iter().flat_map(|line| ["\n        ", line.as_str()]).collect()
    }

    fn add_line(&mut self, direction: &str, line: &str) {
        self.show(direction, line);
        if self.recording.len() < MAX_RECORDING_BYTES {
            let message = serde_json::from_str(line).ok().filter(|it: &Value| !it.is_string());
            let entry = json!({ direction: message.unwrap_or_else(|| line.into()) });
            self.recording += &format!("{entry}\n");
        }
    }

    fn show(&mut self, verb: &str, what: &str) {
        if self.is_printed {
            out::note(format!("{verb:6} {}", one_line(what, TRACED_COLUMNS)));
        }
        if self.last.len() == LAST_LINES {
            self.last.pop_front();
        }
        self.last.push_back(format!("{verb:6} {}", one_line(what, SHORT_COLUMNS)));
    }
}
