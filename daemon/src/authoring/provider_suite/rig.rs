//! Drives a provider through the daemon's own [`Session`], and checks the order of its events.

use std::collections::VecDeque;
use std::time::Duration;

use rouse_agent::{ProviderConfig, Session, SessionConfig, SessionOutput};
use rouse_api::Timestamp;
use rouse_os::home::Home;
use rouse_wasm::ProviderInstance;
use rouse_wasm::wit::{Answer, Decision, Event, Input, Mode, Options, Outcome, ToolResult, Turn};
use tempfile::TempDir;

use super::error::SuiteError;

const OPTIONS: Options = Options { mode: Mode::ApprovalRequired, model: None, instructions: None };

/// The most inputs that may wait for the plugin.
const MAX_QUEUED_INPUTS: usize = 1024;

pub struct Rig {
    pub session: Session,
    /// The inputs that wait to be fed to the plugin, in order.
    inputs: VecDeque<Input>,
    phase: Phase,
    outcome: Option<Outcome>,
    /// The agent has given some text in the latest turn.
    pub has_answered: bool,
    _scratch: TempDir,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Handshake,
    Idle,
    Turn,
}

impl Rig {
    pub fn new(instance: ProviderInstance, provider: ProviderConfig) -> Result<Self, SuiteError> {
        let scratch = tempfile::tempdir().map_err(SuiteError::Setup)?;
        let cwd = scratch.path().join("work");
        std::fs::create_dir(&cwd).map_err(SuiteError::Setup)?;
        let cwd = cwd.display().to_string();
        let config = SessionConfig {
            sandbox: None,
            cwd,
            environment: Default::default(),
            options: OPTIONS,
            resume: None,
            attachments_dir: None,
            supervisor_dir: None,
        };
        // No daemon runs in this home, so the agent can list Rouse's tools, but calls of them fail.
        let home = Home::at(&scratch.path().join("home"));
        let (session, open) = Session::new(&home, instance, provider, config);
        Ok(Self {
            session,
            inputs: [open].into(),
            phase: Phase::Handshake,
            outcome: None,
            has_answered: false,
            _scratch: scratch,
        })
    }

    pub async fn handshake(&mut self) -> Result<(), SuiteError> {
        self.run_while(Phase::Handshake).await?;
        if self.has_exited() { Err(self.exited("before the plugin was ready")) } else { Ok(()) }
    }

    pub async fn start_turn(&mut self, text: &str) -> Result<(), SuiteError> {
        (self.phase, self.outcome, self.has_answered) = (Phase::Turn, None, false);
        let now = Timestamp::now().0;
        let turn = Turn { text: text.into(), options: OPTIONS, now, labels: Vec::new() };
        self.feed(Input::StartTurn(turn)).await
    }

    pub fn is_in_turn(&self) -> bool {
        self.phase == Phase::Turn
    }

    /// Whether the agent's process has exited, after which the daemon would end the session.
    pub fn has_exited(&self) -> bool {
        self.session.exit().is_some()
    }

    pub fn launches(&self) -> u32 {
        self.session.launches()
    }

    /// Returns how the turn ended, or none if the agent exited and the plugin left the turn open.
    pub async fn await_outcome(&mut self) -> Result<Option<Outcome>, SuiteError> {
        self.run_while(Phase::Turn).await?;
        Ok(self.outcome.take())
    }

    pub async fn await_completion(&mut self) -> Result<(), SuiteError> {
        match self.await_outcome().await? {
            Some(Outcome::Completed) => Ok(()),
            Some(Outcome::Failed(failure)) => Err(SuiteError::TurnFailed(failure.message)),
            Some(_) => Err(SuiteError::NotCompleted),
            None => Err(self.exited("during the turn")),
        }
    }

    /// Kills the agent, drops its unread output, and tells the plugin.
    pub async fn crash(&mut self) -> Result<(), SuiteError> {
        let exited = self.session.kill().await;
        self.feed(exited).await
    }

    pub async fn end(mut self) {
        self.session.kill().await;
    }

    pub fn timed_out(&self, waited: Duration) -> SuiteError {
        let event = if self.phase == Phase::Handshake { "ready" } else { "turn-ended" };
        SuiteError::TimedOut { event, seconds: waited.as_secs() }
    }

    /// Feeds `input`, and then the answers that the plugin is owed, as the daemon does.
    pub async fn feed(&mut self, input: Input) -> Result<(), SuiteError> {
        self.inputs.push_back(input);
        self.feed_queued().await
    }

    async fn feed_queued(&mut self) -> Result<(), SuiteError> {
        while let Some(input) = self.inputs.pop_front() {
            for output in self.session.feed(input).await? {
                self.on_output(output)?;
            }
            if self.session.wrote_before_launch() {
                return Err(SuiteError::WroteBeforeLaunch);
            }
            if self.inputs.len() > MAX_QUEUED_INPUTS {
                return Err(SuiteError::TooManyRequests);
            }
            // This lets the timeout end a plugin that asks again after each answer.
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }

    async fn run_while(&mut self, phase: Phase) -> Result<(), SuiteError> {
        self.feed_queued().await?;
        while self.phase == phase && !self.has_exited() {
            if !self.session.expects_input() {
                return Err(SuiteError::Stuck);
            }
            let input = self.session.next().await;
            self.feed(input).await?;
        }
        Ok(())
    }

    fn on_output(&mut self, output: SessionOutput) -> Result<(), SuiteError> {
        match output {
            SessionOutput::Event(event) => self.on_event(event)?,
            SessionOutput::Reply(input) => self.inputs.push_back(input),
            SessionOutput::ToolCall(call) => {
                let json = r#"{"code":"unavailable","message":"This is a test, with no daemon."}"#;
                let result = ToolResult { id: call.id, is_error: true, json: json.into() };
                self.inputs.push_back(Input::ToolResult(result));
            }
        }
        Ok(())
    }

    fn on_event(&mut self, event: Event) -> Result<(), SuiteError> {
        match (event, self.phase) {
            (Event::Ready(_), Phase::Handshake) => self.phase = Phase::Idle,
            (Event::TurnBegan, Phase::Idle) => self.phase = Phase::Turn,
            (Event::TurnEnded(outcome), Phase::Turn) => {
                (self.phase, self.outcome) = (Phase::Idle, Some(outcome));
            }
            (Event::TurnEnded(Outcome::Failed(failure)), Phase::Handshake) => {
                return Err(SuiteError::HandshakeFailed(failure.message));
            }
            (Event::TurnEnded(_), _) => return Err(SuiteError::NoLiveTurn),
            (Event::Text(delta), Phase::Turn) => self.has_answered |= !delta.text.is_empty(),
            // Every request is declined: the agent runs as the user, and nobody is there to ask.
            (Event::Request(request), _) => self.inputs.push_back(Input::Answer(Answer {
                request: request.id,
                decision: Decision::Decline,
                answers: Vec::new(),
                reason: Some("This is a test.".into()),
            })),
            _ => {}
        }
        Ok(())
    }

    fn exited(&self, when: &'static str) -> SuiteError {
        let stderr = self.session.exit().map(|exit| exit.stderr.clone()).unwrap_or_default();
        SuiteError::Exited { when, stderr }
    }
}
