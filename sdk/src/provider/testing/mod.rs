//! Runs a provider natively, with no daemon, no Wasm and no agent.
//!
//! A [`Host`] stands in for Rouse: give it inputs, then look at what the provider did.
//! A [`Recording`] plays the agent's side from traffic that a real one produced.
//! The [provider module's page](super) has an example.

mod recording;

use std::collections::VecDeque;

use serde_json::Value;

pub use recording::Recording;

use super::extension::{FEATURE_LABEL, KEEP_WARM, TOOL_OUTPUT, UNSUPPORTED_ACTION};
use super::{
    Action, Answer, Decision, Delta, Event, Exit, Failure, Input, Instance, Launch, Lenient,
    McpServer, Mode, Options, Outcome, Provider, Request, Session, Steer, Tool, Turn,
};

/// The most inputs that one call of [`Host::feed`] may lead to.
const MAX_CHAINED_INPUTS: usize = 1000;

impl Session {
    /// A new session in `/project` that asks for approvals, for tests. Change it with `..`.
    pub fn example() -> Self {
        Self {
            provider: "example".into(),
            command: vec!["agent".into()],
            settings: "{}".into(),
            cwd: "/project".into(),
            options: Options { mode: Mode::ApprovalRequired, model: None, instructions: None },
            resume: None,
            mcp: McpServer {
                name: "rouse".into(),
                command: "/bin/rouse".into(),
                args: vec!["mcp".into()],
                env: vec![("ROUSE_TOKEN".into(), "secret".into())],
            },
            env_names: vec!["HOME".into(), "PATH".into()],
            private_dir: "/private".into(),
            seed: (1..=16).collect(),
            now: 1_800_000_000_000,
            labels: Vec::new(),
        }
        .with_feature(KEEP_WARM)
    }

    /// This session, on a host that also has the [`extension`](super::extension) `name`.
    #[must_use]
    pub fn with_feature(mut self, name: &str) -> Self {
        self.labels.push((FEATURE_LABEL.into(), name.into()));
        self
    }
}

/// Checks a provider's settings, given as JSON, as Rouse does when it loads the config.
pub fn check<P: Provider>(settings: &str) -> Result<(), String> {
    Instance::<P>::check(settings)
}

/// Drives one provider. What it reports covers the latest turn, or the handshake before the first.
pub struct Host<P> {
    instance: Instance<P>,
    options: Options,
    now: u64,
    actions: Vec<Action>,
    turn_start: usize,
    /// Each timer's id and due time.
    timers: Vec<(u64, u64)>,
    /// The names of the extension actions that this host accepts.
    extensions: Vec<String>,
}

impl<P: Provider> Host<P> {
    /// Opens a provider.
    pub fn open(session: Session) -> Self {
        let mut host = Self {
            instance: Instance::default(),
            options: session.options.clone(),
            now: session.now,
            actions: Vec::new(),
            turn_start: 0,
            timers: Vec::new(),
            // `keep-warm` is an event, so Rouse refuses an action of that name.
            extensions: session.features().filter(|&it| it != KEEP_WARM).map(Into::into).collect(),
        };
        host.feed(Input::Open(session));
        host
    }

    /// Gives the provider any input, and returns the actions that it answered with. An extension's
    /// action that the session has no feature for is answered with [`UNSUPPORTED_ACTION`].
    pub fn feed(&mut self, input: Input) -> &[Action] {
        let from = self.actions.len();
        let mut inputs = VecDeque::from([input]);
        for _ in 0..MAX_CHAINED_INPUTS {
            let Some(input) = inputs.pop_front() else { return &self.actions[from..] };
            for action in self.instance.handle(input) {
                match &action {
                    Action::SetTimer(timer) => {
                        self.timers.retain(|&(id, _)| id != timer.id);
                        self.timers.push((timer.id, self.now.saturating_add(timer.after_ms)));
                    }
                    Action::Other((name, _)) if !self.extensions.contains(name) => {
                        inputs.push_back(Input::Other((UNSUPPORTED_ACTION.into(), name.clone())));
                    }
                    _ => {}
                }
                self.actions.push(action);
            }
        }
        panic!("the provider keeps sending unsupported actions");
    }

    /// Starts a turn.
    pub fn start_turn(&mut self, text: &str) -> &[Action] {
        self.start_turn_with(text, &[])
    }

    /// Starts a turn that has labels, such as `("effort", "high")` or `("command", "true")`.
    pub fn start_turn_with(&mut self, text: &str, labels: &[(&str, &str)]) -> &[Action] {
        self.turn_start = self.actions.len();
        let (text, options) = (text.into(), self.options.clone());
        let labels = labels.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        self.feed(Input::StartTurn(Turn { text, options, now: self.now, labels }))
    }

    /// Steers the live turn.
    pub fn steer(&mut self, id: u64, text: &str) -> &[Action] {
        self.feed(Input::Steer(Steer { id, text: text.into() }))
    }

    /// Interrupts the live turn.
    pub fn interrupt(&mut self) -> &[Action] {
        self.feed(Input::Interrupt)
    }

    /// Answers the latest request. Panics if there is none.
    #[track_caller]
    pub fn answer(&mut self, decision: Decision) -> &[Action] {
        let request = self.requests().last().expect("the provider asked nothing").id.clone();
        self.feed(Input::Answer(Answer { request, decision, answers: Vec::new(), reason: None }))
    }

    /// Prints a line as the agent: text, or a JSON value.
    pub fn line(&mut self, line: impl ToString) -> &[Action] {
        self.feed(Input::Line(line.to_string()))
    }

    /// Gives the provider an extension's input: text, or a JSON value.
    pub fn extension_input(&mut self, name: &str, value: impl ToString) -> &[Action] {
        self.feed(Input::Other((name.into(), value.to_string())))
    }

    /// Ends the agent's process.
    pub fn exit(&mut self, code: i32, stderr: &str) -> &[Action] {
        self.feed(Input::Exited(Exit { code: Some(code), stderr: stderr.into() }))
    }

    /// Moves the clock on, and fires the timers that fall due, in order.
    pub fn advance(&mut self, ms: u64) {
        let until = self.now.saturating_add(ms);
        while let Some(&(id, due)) =
            self.timers.iter().filter(|&&(_, due)| due <= until).min_by_key(|&&(_, due)| due)
        {
            self.timers.retain(|&(other, _)| other != id);
            self.now = due;
            self.feed(Input::Timer(id));
        }
        self.now = until;
    }

    /// Every action, in order.
    pub fn actions(&self) -> &[Action] {
        &self.actions[self.turn_start..]
    }

    /// Every event, in order.
    pub fn events(&self) -> impl DoubleEndedIterator<Item = &Event> {
        self.actions().iter().filter_map(|action| match action {
            Action::Emit(event) => Some(event),
            _ => None,
        })
    }

    /// The latest launch, in any turn.
    pub fn launch(&self) -> Option<&Launch> {
        self.actions.iter().rev().find_map(|action| match action {
            Action::Launch(launch) => Some(launch),
            _ => None,
        })
    }

    /// The latest saved session, in any turn.
    pub fn saved_session(&self) -> Option<&str> {
        self.actions.iter().rev().find_map(|action| match action {
            Action::Emit(Event::SessionSaved(session)) => Some(session.as_str()),
            _ => None,
        })
    }

    /// Whether the handshake has succeeded.
    pub fn is_ready(&self) -> bool {
        self.actions.iter().any(|action| matches!(action, Action::Emit(Event::Ready(_))))
    }

    /// All that was written to the agent.
    pub fn written(&self) -> String {
        written(self.actions())
    }

    /// The lines that were written to the agent. Panics if one is not JSON.
    pub fn sent(&self) -> Vec<Value> {
        sent(self.actions())
    }

    /// The assistant's messages, joined.
    pub fn text(&self) -> String {
        self.joined(|event| if let Event::Text(delta) = event { Some(delta) } else { None })
    }

    /// The thoughts, joined.
    pub fn reasoning(&self) -> String {
        self.joined(|event| if let Event::Reasoning(delta) = event { Some(delta) } else { None })
    }

    /// The output of all tool calls, joined.
    pub fn tool_output(&self) -> String {
        let mut parts: Vec<Delta> = Vec::new();
        for event in self.events() {
            match event {
                Event::ToolOutput(delta) => parts.push(delta.clone()),
                Event::Other((name, value)) if name == TOOL_OUTPUT => {
                    let whole: Value = value.parse().unwrap_or_default();
                    let [id, text] = ["id", "text"].map(|key| whole[key].text().to_owned());
                    parts.retain(|part| part.id != id);
                    parts.push(Delta { id, text });
                }
                _ => {}
            }
        }
        parts.into_iter().map(|part| part.text).collect()
    }

    /// Each tool call, with its changes applied.
    pub fn tools(&self) -> Vec<Tool> {
        let mut tools: Vec<Tool> = Vec::new();
        for event in self.events() {
            let Event::Tool(change) = event else { continue };
            let change = change.clone();
            let Some(tool) = tools.iter_mut().find(|tool| tool.id == change.id) else {
                tools.push(change);
                continue;
            };
            tool.title = change.title.or(tool.title.take());
            tool.progress = change.progress.or(tool.progress);
            tool.input = change.input.or(tool.input.take());
            tool.diff = change.diff.or(tool.diff.take());
        }
        tools
    }

    /// The requests for a permission or an answer.
    pub fn requests(&self) -> Vec<&Request> {
        let requests = self.events().filter_map(|event| match event {
            Event::Request(request) => Some(request),
            _ => None,
        });
        requests.collect()
    }

    /// The input and output tokens spent.
    pub fn usage(&self) -> (u64, u64) {
        let (mut input, mut output, mut estimated) = (0, 0, 0);
        for event in self.events() {
            match event {
                Event::Usage(usage) if usage.is_estimate() => estimated += usage.input_tokens,
                Event::Usage(usage) => {
                    input += usage.input_tokens;
                    output += usage.output_tokens;
                    estimated = 0;
                }
                _ => {}
            }
        }
        (input + estimated, output)
    }

    /// How the turn ended, if it has.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.events().rev().find_map(|event| match event {
            Event::TurnEnded(outcome) => Some(outcome),
            _ => None,
        })
    }

    /// Why the turn or the handshake failed. Panics if it did not.
    #[track_caller]
    pub fn failure(&self) -> &Failure {
        match self.outcome() {
            Some(Outcome::Failed(failure)) => failure,
            other => panic!("expected a failure, but the outcome is {other:?}"),
        }
    }

    fn joined(&self, pick: fn(&Event) -> Option<&Delta>) -> String {
        self.events().filter_map(pick).map(|delta| delta.text.as_str()).collect()
    }
}

fn written(actions: &[Action]) -> String {
    let texts = actions.iter().filter_map(|action| match action {
        Action::Write(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}

fn sent(actions: &[Action]) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
    written(actions).lines().map(parse).collect()
}
