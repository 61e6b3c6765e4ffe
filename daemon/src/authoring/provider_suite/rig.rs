//! Stands where the daemon would: does what one instance asks, and holds it to the interface's rules.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use rouse_protocol::Timestamp;
use tempfile::TempDir;
use tokio::time::{Instant, sleep_until};

use super::Subject;
use rouse_agent::process::{Output, Process, Recipe};
use rouse_os::lines::Line;
use rouse_os::process::INSTALLED_AT;
use rouse_os::repair::repair;
use rouse_protocol::tools;
use rouse_wasm::ProviderInstance;
use rouse_wasm::wit::{
    Action, Answer, Decision, Event, Exit, Input, Launch, McpServer, Mode, Options, Outcome,
    Session, ToolResult, Turn,
};

const MAX_LAUNCHES: usize = 8;
const MAX_TIMER: Duration = Duration::from_secs(86_400);

pub struct Rig<'a> {
    subject: &'a Subject<'a>,
    instance: ProviderInstance,
    scratch: TempDir,
    process: Option<Process>,
    timers: BTreeMap<u64, Instant>,
    /// Answers that the instance is owed.
    owed: VecDeque<Input>,
    phase: Phase,
    outcome: Option<Outcome>,
    last_exit: Option<Exit>,
    pub launches: usize,
    pub has_answered: bool,
    /// Its process has exited, so the daemon would drop it.
    pub is_over: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Handshake,
    Idle,
    Turn,
}

impl<'a> Rig<'a> {
    pub async fn new(subject: &'a Subject<'a>) -> Result<Self, String> {
        let scratch = tempfile::tempdir().and_then(|scratch| {
            ["work", "private"]
                .iter()
                .try_for_each(|it| fs::create_dir(scratch.path().join(it)))?;
            Ok(scratch)
        });
        Ok(Self {
            subject,
            instance: subject.provider.instantiate().await?,
            scratch: scratch.map_err(|error| format!("can't make a scratch folder: {error}"))?,
            process: None,
            timers: BTreeMap::new(),
            owed: VecDeque::new(),
            phase: Phase::Handshake,
            outcome: None,
            last_exit: None,
            launches: 0,
            has_answered: false,
            is_over: false,
        })
    }

    /// Takes it through its handshake.
    pub async fn open(&mut self) -> Result<(), String> {
        let path = |name| self.path(name).display().to_string();
        let session = Session {
            provider: self.subject.name.into(),
            command: self.subject.command.clone(),
            settings: self.subject.settings.clone(),
            cwd: path("work"),
            options: options(),
            resume: None,
            // No daemon is there, so the tools are listed, and a call of one fails.
            mcp: McpServer {
                name: "rouse".into(),
                command: INSTALLED_AT.display().to_string(),
                args: vec!["mcp".into()],
                env: vec![(tools::SOCKET_VARIABLE.into(), path("no-daemon"))],
            },
            env_names: std::env::vars_os().map(|(name, _)| name.display().to_string()).collect(),
            private_dir: path("private"),
            seed: std::iter::repeat_with(|| fastrand::u8(..)).take(16).collect(),
            now: Timestamp::now().0,
            labels: Vec::new(),
        };
        self.feed(Input::Open(session)).await?;
        self.run_while(Phase::Handshake).await?;
        if self.is_over { Err(self.exited("before the plugin was ready")) } else { Ok(()) }
    }

    pub async fn start_turn(&mut self, text: &str) -> Result<(), String> {
        (self.phase, self.outcome, self.has_answered) = (Phase::Turn, None, false);
        let now = Timestamp::now().0;
        let turn = Turn { text: text.into(), options: options(), now, labels: Vec::new() };
        self.feed(Input::StartTurn(turn)).await
    }

    pub fn is_in_turn(&self) -> bool {
        self.phase == Phase::Turn
    }

    /// How the turn ended. None if the agent exited and the plugin left the turn open.
    pub async fn end_of_turn(&mut self) -> Result<Option<Outcome>, String> {
        self.run_while(Phase::Turn).await?;
        Ok(self.outcome.take())
    }

    pub async fn complete_turn(&mut self) -> Result<(), String> {
        match self.end_of_turn().await? {
            Some(Outcome::Completed) => Ok(()),
            Some(Outcome::Failed(failure)) => Err(format!("the turn failed: {}", failure.message)),
            Some(_) => Err("the turn ended, but not as `completed`".into()),
            None => Err(self.exited("during the turn")),
        }
    }

    /// Kills the agent, and loses what it had printed.
    pub async fn crash(&mut self) -> Result<(), String> {
        self.end_process().await;
        self.report_exit(Exit { code: None, stderr: "Killed".into() }).await
    }

    pub async fn end_process(&mut self) {
        if let Some(process) = self.process.take() {
            process.end(false).await;
        }
    }

    pub fn stalled(&self, waited: Duration) -> String {
        let event = if self.phase == Phase::Handshake { "ready" } else { "turn-ended" };
        format!("it reported no `{event}` in {} seconds", waited.as_secs())
    }

    pub async fn feed(&mut self, input: Input) -> Result<(), String> {
        for action in self.instance.handle(input).await? {
            self.act(action).await?;
        }
        Ok(())
    }

    async fn run_while(&mut self, phase: Phase) -> Result<(), String> {
        while self.phase == phase && !self.is_over {
            if let Some(input) = self.owed.pop_front() {
                self.feed(input).await?;
                continue;
            }
            let timer = self.timers.iter().map(|(&id, &due)| (due, id)).min();
            let due = async {
                let (due, id) = timer?;
                sleep_until(due).await;
                Some(id)
            };
            let output = async { Some(self.process.as_mut()?.next().await) };
            tokio::select! {
                Some(id) = due => {
                    self.timers.remove(&id);
                    self.feed(Input::Timer(id)).await?;
                }
                Some(output) = output => match output {
                    Output::Line(Line::Whole(line)) => self.feed(Input::Line(repair(line))).await?,
                    Output::Line(Line::TooLong(start)) => {
                        self.feed(Input::OverlongLine(repair(start))).await?;
                    }
                    Output::Exited(code) => {
                        let stderr = self.process.take().map(|ended| ended.complaint());
                        self.report_exit(Exit { code, stderr: stderr.unwrap_or_default() }).await?;
                    }
                },
                else => return Err("it waits for nothing: it has no process and no timer".into()),
            }
        }
        Ok(())
    }

    async fn report_exit(&mut self, exit: Exit) -> Result<(), String> {
        self.last_exit = Some(exit.clone());
        self.feed(Input::Exited(exit)).await?;
        self.is_over = self.process.is_none();
        Ok(())
    }

    async fn act(&mut self, action: Action) -> Result<(), String> {
        match (action, &mut self.process) {
            (Action::Launch(launch), _) => self.launch(launch).await?,
            (Action::Write(_), None) if self.launches == 0 => {
                return Err("it wrote to an agent that it had not launched".into());
            }
            (Action::Write(text), Some(process)) => {
                process.write(&text).map_err(|it| it.message)?
            }
            (Action::CloseStdin, Some(process)) => process.close_stdin(),
            (Action::SetTimer(timer), _) => {
                let delay = Duration::from_millis(timer.after_ms).min(MAX_TIMER);
                self.timers.insert(timer.id, Instant::now() + delay);
            }
            (Action::CallTool(call), _) => {
                let json = r#"{"code":"unavailable","message":"This is a test, with no daemon."}"#;
                let result = ToolResult { id: call.id, is_error: true, json: json.into() };
                self.owed.push_back(Input::ToolResult(result));
            }
            (Action::Emit(event), _) => self.hear(event)?,
            _ => {}
        }
        Ok(())
    }

    async fn launch(&mut self, launch: Launch) -> Result<(), String> {
        self.end_process().await;
        self.launches += 1;
        if self.launches > MAX_LAUNCHES {
            return Err(format!("it launched its agent more than {MAX_LAUNCHES} times"));
        }
        for (name, content) in &launch.files {
            if name.contains('/') {
                return Err(format!("it named a file outside its private folder: {name}"));
            }
            let written = fs::write(self.path("private").join(name), content);
            written.map_err(|error| format!("its file {name} can't be written: {error}"))?;
        }
        let (command, cwd) =
            (self.subject.command.clone(), self.path("work").display().to_string());
        let process =
            Process::spawn(&Recipe { command, cwd, path: None, env: Vec::new() }, &launch);
        self.process = Some(process.map_err(|failure| failure.message)?);
        Ok(())
    }

    fn hear(&mut self, event: Event) -> Result<(), String> {
        match (event, self.phase) {
            (Event::Ready(_), Phase::Handshake) => self.phase = Phase::Idle,
            (Event::TurnBegan, Phase::Idle) => self.phase = Phase::Turn,
            (Event::TurnEnded(outcome), Phase::Turn) => {
                (self.phase, self.outcome) = (Phase::Idle, Some(outcome));
            }
            (Event::TurnEnded(Outcome::Failed(failure)), Phase::Handshake) => {
                return Err(format!("its handshake failed: {}", failure.message));
            }
            (Event::TurnEnded(_), _) => return Err("it ended a turn when none was live".into()),
            (Event::Text(delta), Phase::Turn) => self.has_answered |= !delta.text.is_empty(),
            // The agent runs as the user, and nobody is there to ask.
            (Event::Request(request), _) => self.owed.push_back(Input::Answer(Answer {
                request: request.id,
                decision: Decision::Decline,
                answers: Vec::new(),
                reason: Some("This is a test.".into()),
            })),
            _ => {}
        }
        Ok(())
    }

    fn exited(&self, when: &str) -> String {
        let stderr = self.last_exit.as_ref().map_or("", |exit| exit.stderr.trim());
        let colon = if stderr.is_empty() { "" } else { ": " };
        format!("the agent exited {when}{colon}{stderr}")
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }
}

fn options() -> Options {
    Options { mode: Mode::ApprovalRequired, model: None, instructions: None }
}
