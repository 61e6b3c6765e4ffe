use serde_json::{Value, json};

use super::extension::{KEEP_WARM, PROJECT_FILES, TOOL_OUTPUT};
use super::{
    Action, Capabilities, Delta, Event, Failure, Launch, Options, Outcome, Request, Step, Timer,
    Tool, ToolCall, Turn, Usage,
};

/// Collects what a provider wants done. Rouse does it, in order, once the call has returned.
#[derive(Debug, Default)]
pub struct Context {
    actions: Vec<Action>,
}

impl Context {
    /// The collected actions, in order.
    pub fn into_actions(self) -> Vec<Action> {
        self.actions
    }

    /// Asks for any action. The other methods are short forms of this one.
    pub fn act(&mut self, action: Action) {
        self.actions.push(action);
    }

    /// Starts the configured command in the thread's directory, ending an earlier process.
    pub fn launch(&mut self, launch: Launch) {
        self.act(Action::Launch(launch));
    }

    /// Writes to the agent's standard input, as is.
    pub fn write(&mut self, text: impl Into<String>) {
        self.act(Action::Write(text.into()));
    }

    /// Writes one line of JSON to the agent's standard input.
    pub fn write_json(&mut self, value: &Value) {
        let mut line = value.to_string();
        line.push('\n');
        self.write(line);
    }

    /// Closes the agent's standard input, after what was written to it.
    pub fn close_stdin(&mut self) {
        self.act(Action::CloseStdin);
    }

    /// Sets the timer `id`, or moves it if it is set.
    pub fn set_timer(&mut self, id: u64, after_ms: u64) {
        self.act(Action::SetTimer(Timer { id, after_ms }));
    }

    /// Calls one of Rouse's tools as this thread's agent. Its result will carry `id`.
    pub fn call_tool(&mut self, id: u64, name: impl Into<String>, input: &Value) {
        self.act(Action::CallTool(ToolCall { id, name: name.into(), json: input.to_string() }));
    }

    /// Looks for these relative paths in the thread's directory, and in each above it up to the
    /// root of its repository. [`Provider::project_files`](super::Provider::project_files) gets
    /// those that exist, made absolute.
    pub fn find_project_files(&mut self, names: &[&str]) {
        self.send_extension(PROJECT_FILES, &json!({"names": names}));
    }

    /// As [`find_project_files`](Self::find_project_files), but leaves out each JSON file that
    /// surely has no key which begins with one of `keys`.
    pub fn find_project_settings(&mut self, names: &[&str], keys: &[&str]) {
        // An escape could spell any key.
        let texts: Vec<_> =
            keys.iter().map(|key| format!("\"{key}")).chain(["\\u".into()]).collect();
        self.send_extension(PROJECT_FILES, &json!({"names": names, "containing": texts}));
    }

    /// Sends the action of an [`extension`](super::extension). The host's reply, if it has one,
    /// goes to [`Provider::extension_input`](super::Provider::extension_input).
    pub fn send_extension(&mut self, name: impl Into<String>, value: &Value) {
        self.act(Action::Other((name.into(), value.to_string())));
    }

    /// Reports any event. The methods below are short forms for the common ones.
    pub fn emit(&mut self, event: Event) {
        self.act(Action::Emit(event));
    }

    /// Ends the handshake: the agent can take a prompt.
    pub fn ready(&mut self, capabilities: Capabilities) {
        self.emit(Event::Ready(capabilities));
    }

    /// Stores what a later instance needs to resume, which it gets as the session's `resume`.
    /// A thread that never does so counts as unable to resume.
    pub fn save_session(&mut self, session: impl Into<String>) {
        self.emit(Event::SessionSaved(session.into()));
    }

    /// Stores the `resume` with which a fork of the thread would start, to go on from the end of the
    /// live turn. The instance that gets it must copy the session, and leave the original as it is.
    /// Without one, a fork gets a handover.
    pub fn save_fork_point(&mut self, resume: impl Into<String>) {
        self.emit(Event::Other((super::extension::FORK_POINT.into(), resume.into())));
    }

    /// Names the session, and says how `rouse attach` opens it in the agent's own interface: with
    /// the configured command, less the words in `omit`, and then `args`. With no `args`, it can't.
    pub fn offer_terminal(&mut self, session_id: &str, args: &[&str], omit: &[&str]) {
        let value = serde_json::json!({"sessionId": session_id, "args": args, "omit": omit});
        self.emit(Event::Other((super::extension::TERMINAL.into(), value.to_string())));
    }

    /// Ends the live turn.
    pub fn end_turn(&mut self, outcome: Outcome) {
        self.emit(Event::TurnEnded(outcome));
    }

    /// Fails the live turn, or the handshake.
    pub fn fail(&mut self, failure: Failure) {
        self.end_turn(Outcome::Failed(failure));
    }

    /// Appends to the assistant message `id`. A turn's last message is its answer.
    pub fn text(&mut self, id: impl Into<String>, text: impl Into<String>) {
        self.emit(Event::Text(Delta { id: id.into(), text: text.into() }));
    }

    /// Appends to the thought `id`.
    pub fn reasoning(&mut self, id: impl Into<String>, text: impl Into<String>) {
        self.emit(Event::Reasoning(Delta { id: id.into(), text: text.into() }));
    }

    /// Replaces this turn's plan.
    pub fn plan(&mut self, steps: Vec<Step>) {
        self.emit(Event::Plan(steps));
    }

    /// Reports that a tool call began or changed.
    pub fn tool(&mut self, tool: Tool) {
        self.emit(Event::Tool(tool));
    }

    /// Appends to the output of the tool call `id`.
    pub fn tool_output(&mut self, id: impl Into<String>, text: impl Into<String>) {
        self.emit(Event::ToolOutput(Delta { id: id.into(), text: text.into() }));
    }

    /// Replaces the output of the tool call `id`, as when a progress bar is redrawn. Rouse stores
    /// only the last version, when the call or its turn ends.
    pub fn replace_tool_output(&mut self, id: &str, text: &str) {
        self.emit(Event::Other((TOOL_OUTPUT.into(), json!({"id": id, "text": text}).to_string())));
    }

    /// Adds to the tokens that this turn has spent.
    pub fn usage(&mut self, input_tokens: u64, output_tokens: u64) {
        self.spend(Usage::new(input_tokens, output_tokens));
    }

    /// Asks for a permission, or asks a question. A policy, the mode or a person answers.
    pub fn ask(&mut self, request: Request) {
        self.emit(Event::Request(request));
    }

    /// While on, the agent is not ended for being idle: it has left a command running. Unlike
    /// [`Event::Background`], this lets its task finish.
    pub fn keep_warm(&mut self, on: bool) {
        self.emit(Event::Other((KEEP_WARM.into(), on.to_string())));
    }

    /// Tells the user if `turn` wants other options than the agent was `opened` with. That happens
    /// when its subagents are running, so that Rouse could not restart it.
    pub fn note_stale(&mut self, opened: &Options, turn: &Turn) {
        if turn.options != *opened {
            self.notice(
                "The agent gets its new mode, model or instructions once its subagents have \
                 finished. Rouse already answers its requests by the new mode.",
            );
        }
    }

    /// Adds a line to the transcript that the agent did not say.
    pub fn notice(&mut self, text: impl Into<String>) {
        self.emit(Event::Notice(text.into()));
    }
}
