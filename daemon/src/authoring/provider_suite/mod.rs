//! The conformance suite for providers. Only the plugin knows its agent's protocol, so these checks
//! run the real agent.

mod error;
mod rig;
mod trace;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rouse_agent::{PluginFault, ProviderConfig};
use rouse_cli::out;
use rouse_core::Limits;
use rouse_os::lock;
use rouse_wasm::Provider;
use rouse_wasm::wit::{Input, Outcome};
use serde_json::Value;
use tokio::time::timeout;

use self::error::SuiteError;
use self::rig::Rig;
use self::trace::Trace;
use super::test::Check;

const PROMPT: &str = "Reply with the one word: ok";

/// The time limit of one check, which allows for a handshake and a turn on a real model.
const CHECK_TIMEOUT: Duration = Duration::from_secs(120);

/// Lines that no protocol expects.
const JUNK: [&str; 12] = [
    "",
    "Welcome!",
    "\u{fffd}\0\u{1b}[31mé\r",
    "null",
    "-1e999",
    "[1, 2]",
    "{}",
    "{\"id\":",
    r#"{"id":"unasked","result":null}"#,
    r#"{"id":null,"method":7,"params":[]}"#,
    r#"{"type":"unheard_of"}"#,
    r#"{"jsonrpc":"2.0","method":"unheard/of"}"#,
];

#[derive(Debug, clap::Args)]
pub struct SuiteOptions {
    /// Show all that passes between Rouse, a provider and its agent
    #[arg(long)]
    trace: bool,
    /// Save the lines of a provider's first turn, for testing::Recording
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// The agent to try a provider on, which gets a few short prompts [default: the plugin's own]
    #[arg(last = true, value_name = "COMMAND")]
    agent: Vec<String>,
}

/// A plugin, and the agent to try it on.
struct Subject<'a> {
    provider: &'a Provider,
    name: &'a str,
    command: Vec<String>,
    settings: String,
    options: &'a SuiteOptions,
    /// Of the latest check.
    trace: Arc<Mutex<Trace>>,
}

pub fn run(
    provider: &Provider,
    name: &str,
    options: &SuiteOptions,
    settings: &Value,
) -> Vec<Check> {
    let checks = agent_command(provider, name, options.agent.clone()).and_then(|command| {
        if !command.is_empty() {
            out::note(format!("Trying it on `{}`, in a scratch folder.", command.join(" ")));
        }
        let (settings, trace) = (settings.to_string(), Arc::default());
        let subject = Subject { provider, name, command, settings, options, trace };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        Ok(runtime.map_err(SuiteError::Setup)?.block_on(subject.checks()))
    });
    checks.unwrap_or_else(|cause| vec![Check::new("it has an agent to run", Err(cause))])
}

/// The program's path is made absolute, since the agent runs in a scratch folder.
fn agent_command(
    provider: &Provider,
    name: &str,
    mut command: Vec<String>,
) -> Result<Vec<String>, SuiteError> {
    if command.is_empty() {
        command = provider.default_command(name).map_err(|_| SuiteError::NoCommand)?;
    }
    if let Some(program) = command.first_mut() {
        let found = which::which(&program).map_err(|_| SuiteError::NotFound(program.clone()))?;
        *program = std::path::absolute(found).map_err(SuiteError::Setup)?.display().to_string();
    }
    Ok(command)
}

impl Subject<'_> {
    async fn checks(&self) -> Vec<Check> {
        let turn = self.check(turn).await;
        let has_process = turn.as_ref().ok().copied();
        let mut checks = vec![Check::new("a turn completes with an answer", turn.map(drop))];
        if let Some(file) = &self.options.record {
            let saved = std::fs::write(file, &lock(&self.trace).recording);
            checks.push(Check::new(format!("it is recorded in {}", file.display()), saved));
        }
        // If a plain turn fails, the other checks would only fail in the same way.
        let Some(has_process) = has_process else { return checks };
        checks.push(Check::new("an interrupt ends a turn, once", self.check(interrupt).await));
        if has_process {
            let (crash, junk) = (self.check(crash).await, self.check(junk).await);
            checks.push(Check::new("a crash of its process is no success", crash));
            checks.push(Check::new("junk on its output ends no turn", junk));
        }
        checks
    }

    /// Runs `scenario` on a new session, after its handshake.
    async fn check<T>(
        &self,
        scenario: impl AsyncFnOnce(&mut Rig) -> Result<T, SuiteError>,
    ) -> Result<T, SuiteError> {
        let instance = self.provider.instantiate().await;
        let instance = instance.map_err(|it| SuiteError::Plugin(PluginFault::Call(it.into())))?;
        let provider = ProviderConfig {
            name: self.name.into(),
            plugin: self.name.into(),
            command: self.command.clone(),
            settings: self.settings.clone(),
            env: Vec::new(),
        };
        let mut rig = Rig::new(instance, provider)?;
        *lock(&self.trace) = Trace::new(self.options.trace);
        let trace = self.trace.clone();
        rig.session.observe(move |traffic| lock(&trace).add(traffic));
        let result = timeout(CHECK_TIMEOUT, async {
            rig.handshake().await?;
            scenario(&mut rig).await
        });
        let result = result.await.unwrap_or_else(|_| Err(rig.timed_out(CHECK_TIMEOUT)));
        rig.end().await;
        result.map_err(|cause| SuiteError::After(cause.into(), lock(&self.trace).tail()))
    }
}

/// Returns whether the plugin launched a process.
async fn turn(rig: &mut Rig) -> Result<bool, SuiteError> {
    rig.start_turn(PROMPT).await?;
    rig.await_completion().await?;
    if rig.has_answered { Ok(rig.launches() > 0) } else { Err(SuiteError::NoText) }
}

/// The agent may finish first, or have to be killed. If it lives, its next turn must work.
async fn interrupt(rig: &mut Rig) -> Result<(), SuiteError> {
    rig.start_turn(PROMPT).await?;
    if rig.is_in_turn() {
        rig.feed(Input::Interrupt).await?;
    }
    let grace = Duration::from_millis(Limits::default().interrupt_grace_ms);
    match timeout(grace, rig.await_outcome()).await {
        Ok(outcome) => match outcome? {
            Some(Outcome::Failed(failure)) => Err(SuiteError::TurnFailed(failure.message)),
            _ if rig.has_exited() => Ok(()),
            _ => turn(rig).await.map(drop).map_err(|cause| SuiteError::InNextTurn(cause.into())),
        },
        Err(_) if rig.launches() == 0 => Err(rig.timed_out(grace)),
        Err(_) => {
            out::warn("its agent ignored an interrupt, so the daemon will have to kill it");
            Ok(())
        }
    }
}

async fn crash(rig: &mut Rig) -> Result<(), SuiteError> {
    rig.start_turn(PROMPT).await?;
    let launches = rig.launches();
    rig.crash().await?;
    match rig.await_outcome().await? {
        // A plugin that launches its agent again may go on to finish the turn.
        Some(Outcome::Completed) if rig.launches() == launches => {
            Err(SuiteError::CompletedAfterCrash)
        }
        _ => Ok(()),
    }
}

async fn junk(rig: &mut Rig) -> Result<(), SuiteError> {
    rig.start_turn(PROMPT).await?;
    let long = [Input::Line("é".repeat(1 << 20)), Input::OverlongLine("x".repeat(1024))];
    for input in JUNK.map(|line| Input::Line(line.into())).into_iter().chain(long) {
        let shown = format!("{:.60}", format!("{input:?}"));
        let was_in_turn = rig.is_in_turn();
        let cause = match rig.feed(input).await {
            Err(cause) => cause,
            Ok(()) if was_in_turn && !rig.is_in_turn() => SuiteError::EndedOnJunk,
            Ok(()) => continue,
        };
        return Err(SuiteError::OnInput { input: shown, cause: cause.into() });
    }
    rig.await_completion().await
}
