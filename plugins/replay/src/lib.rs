//! A provider that plays scripts. It has no process and no cost. `model` picks the script.

mod script;
mod state;
#[cfg(test)]
mod tests;

use std::mem;

use rouse_sdk::provider::{
    self as sdk, Answer, Capabilities, Context, Decision, Description, Failure, Outcome, Progress,
    Provider, Request, RequestKind, Session, Tool, ToolResult, Turn,
};
use serde_json::Value;

use script::{Ask, Script, Settings, Step};
use state::State;

const TIMER: u64 = 0;

struct Replay {
    script: Script,
    state: State,
    /// What was last saved, so that a turn which changes nothing writes nothing.
    saved: String,
    last_id: u64,
    turn: Option<LiveTurn>,
}

struct LiveTurn {
    prompt: String,
    started_at: u64,
    /// The steps still to play, the next one last.
    steps: Vec<Step>,
    wait: Wait,
}

enum Wait {
    Timer,
    Answer(Ask),
    Result { tool: String, title: Option<String> },
}

/// What follows a step.
enum Flow {
    Next,
    Await(Wait),
    End(Outcome),
}

impl Provider for Replay {
    type Settings = Settings;

    fn describe() -> Description {
        Description::of(&[("replay", &[])])
    }

    fn open(session: Session, settings: Settings, cx: &mut Context) -> Result<Self, Failure> {
        let script = settings.into_script(session.options.model.as_deref());
        let saved = session.resume.unwrap_or_default();
        let state = serde_json::from_str(&saved).unwrap_or_default();
        let script = script.map_err(|error| Failure::other(error.to_string()))?;
        let mut replay = Self { script, state, saved, last_id: 0, turn: None };
        replay.save(cx);
        let version = Some(env!("CARGO_PKG_VERSION").into());
        cx.ready(Capabilities { version, ..Capabilities::default() });
        Ok(replay)
    }

    fn start_turn(&mut self, turn: Turn, cx: &mut Context) {
        let trigger = self.state.record_prompt(&turn.text);
        self.save(cx);
        let steps = self.script.steps(trigger).iter().rev().cloned().collect();
        self.play(
            LiveTurn { prompt: turn.text, started_at: turn.now, steps, wait: Wait::Timer },
            cx,
        );
    }

    fn interrupt(&mut self, cx: &mut Context) {
        if self.turn.take().is_some() {
            cx.end_turn(Outcome::Interrupted);
        }
    }

    fn timer(&mut self, _: u64, cx: &mut Context) {
        if let Some(turn) = self.turn.take_if(|turn| matches!(turn.wait, Wait::Timer)) {
            self.play(turn, cx);
        }
    }

    fn answer(&mut self, answer: Answer, cx: &mut Context) {
        let Some(LiveTurn { wait: Wait::Answer(ask), steps, .. }) = &mut self.turn else {
            return;
        };
        if answer.request != self.last_id.to_string() {
            return;
        }
        let branch = match answer.decision {
            Decision::Accept | Decision::AcceptForSession => &mut ask.accepted,
            Decision::Decline | Decision::Cancel => &mut ask.declined,
        };
        steps.extend(mem::take(branch).into_iter().rev());
        self.resume_turn(cx);
    }

    fn tool_result(&mut self, result: ToolResult, cx: &mut Context) {
        let Some(LiveTurn { wait: Wait::Result { tool, title }, .. }) = &self.turn else {
            return;
        };
        if result.id != self.last_id {
            return;
        }
        let output: Value = serde_json::from_str(&result.json).unwrap_or_default();
        let progress = if result.is_error { Progress::Failed } else { Progress::Completed };
        cx.tool_output(result.id.to_string(), result.json);
        cx.tool(Tool { progress: Some(progress), ..Tool::new(result.id.to_string()) });
        if result.is_error {
            let cause = output["message"].as_str().unwrap_or("it gave no cause");
            cx.fail(Failure::other(format!("The script's call of `{tool}` failed: {cause}")));
            self.turn = None;
            return;
        }
        // A call that waited and got its result is followed by no wake.
        if let ("delegate_task", Some(id), Value::Null) =
            (tool.as_str(), output["taskId"].as_str(), &output["result"])
        {
            self.state.record_task(id, title.as_deref());
            self.save(cx);
        }
        self.resume_turn(cx);
    }
}

impl Replay {
    fn resume_turn(&mut self, cx: &mut Context) {
        if let Some(turn) = self.turn.take() {
            self.play(turn, cx);
        }
    }

    /// Plays steps until one has to wait, or the turn ends.
    fn play(&mut self, mut turn: LiveTurn, cx: &mut Context) {
        while let Some(step) = turn.steps.pop() {
            match self.step(step, &mut turn, cx) {
                Flow::Next => {}
                Flow::Await(wait) => return self.turn = Some(LiveTurn { wait, ..turn }),
                Flow::End(outcome) => return cx.end_turn(outcome),
            }
        }
        cx.end_turn(Outcome::Completed);
    }

    fn step(&mut self, step: Step, turn: &mut LiveTurn, cx: &mut Context) -> Flow {
        // Text runs on in one message until a tool call or a request takes a new id.
        let message_id = self.last_id;
        match step {
            Step::Think(text) => {
                cx.reasoning(format!("thought-{message_id}"), self.fill(&text, turn))
            }
            Step::Say(text) => cx.text(format!("message-{message_id}"), self.fill(&text, turn)),
            Step::Stream { times: 0, .. } => {}
            Step::Stream { text, times, every_ms } => {
                let say = Step::Say(text.clone());
                let rest = Step::Stream { text, times: times - 1, every_ms };
                turn.steps.extend([rest, Step::WaitMs(every_ms), say]);
            }
            Step::Plan { steps, done } => cx.plan(plan(steps, done)),
            Step::Tool { title, input, output, diff } => {
                let id = self.begin_tool(title, input, cx);
                if let Some(output) = output {
                    cx.tool_output(&id, output);
                }
                cx.tool(Tool { progress: Some(Progress::Completed), diff, ..Tool::new(id) });
            }
            Step::Ask(ask) => {
                self.last_id += 1;
                cx.ask(request(self.last_id, &ask));
                return Flow::Await(Wait::Answer(ask));
            }
            Step::Call { tool, mut input } => {
                for value in input.values_mut() {
                    if let Value::String(text) = value {
                        *text = self.fill(text, turn);
                    }
                }
                let input = Value::Object(input);
                self.begin_tool(tool.clone(), Some(input.to_string()), cx);
                cx.call_tool(self.last_id, &tool, &input);
                let title = input["title"].as_str().map(String::from);
                return Flow::Await(Wait::Result { tool, title });
            }
            Step::WaitMs(ms) => {
                cx.set_timer(TIMER, ms);
                return Flow::Await(Wait::Timer);
            }
            Step::Usage { input_tokens, output_tokens } => cx.usage(input_tokens, output_tokens),
            Step::Fail { message, class, resets_in_ms } => {
                let class =
                    class.with_reset(resets_in_ms.map(|ms| turn.started_at.saturating_add(ms)));
                return Flow::End(Outcome::Failed(Failure::new(class, self.fill(&message, turn))));
            }
        }
        Flow::Next
    }

    fn begin_tool(&mut self, title: String, input: Option<String>, cx: &mut Context) -> String {
        self.last_id += 1;
        let (id, progress) = (self.last_id.to_string(), Some(Progress::Running));
        cx.tool(Tool { title: Some(title), progress, input, ..Tool::new(&id) });
        id
    }

    /// Fills the placeholders of `text`, but none that the prompt or a report holds.
    fn fill(&self, text: &str, turn: &LiveTurn) -> String {
        let reports = self.state.reports();
        let parts = text.split("{prompt}").map(|part| part.replace("{reports}", &reports));
        parts.collect::<Vec<_>>().join(&turn.prompt)
    }

    fn save(&mut self, cx: &mut Context) {
        let state = serde_json::to_string(&self.state).unwrap_or_default();
        if state != self.saved {
            cx.save_session(&state);
            self.saved = state;
        }
    }
}

fn plan(steps: Vec<String>, done: usize) -> Vec<sdk::Step> {
    let step = |(at, text): (usize, String)| {
        let progress = match at.cmp(&done) {
            std::cmp::Ordering::Less => Progress::Completed,
            std::cmp::Ordering::Equal => Progress::Running,
            std::cmp::Ordering::Greater => Progress::Pending,
        };
        sdk::Step { text, progress }
    };
    steps.into_iter().enumerate().map(step).collect()
}

fn request(id: u64, ask: &Ask) -> Request {
    let (kind, title) = match &ask.command {
        Some(command) => (RequestKind::Command, command.clone()),
        None if ask.paths.is_empty() => (RequestKind::Tool, "Continue the script".into()),
        None => (RequestKind::Edit, format!("Edit {}", ask.paths.join(", "))),
    };
    let (command, paths) = (ask.command.clone(), ask.paths.clone());
    Request { command, paths, ..Request::new(id.to_string(), kind, title) }
}

rouse_sdk::export_provider!(Replay);
