//! What the daemon relies on from every provider. Only the plugin knows its agent's protocol, so
//! these checks run that agent.

mod rig;

use std::time::Duration;

use serde_json::Value;
use tokio::time::timeout;

use self::rig::Rig;
use super::test::Check;
use rouse_cli::out;
use rouse_wasm::Provider;
use rouse_wasm::wit::{Input, Outcome};

const PROMPT: &str = "Reply with the one word: ok";

/// For a handshake and a turn on a real model.
const PATIENCE: Duration = Duration::from_secs(120);

/// The daemon's default for `interrupt_grace_ms`.
const GRACE: Duration = Duration::from_secs(5);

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

/// A plugin, and the agent to try it on.
struct Subject<'a> {
    provider: &'a Provider,
    name: &'a str,
    command: Vec<String>,
    settings: String,
}

/// `command` may be empty, for the plugin's own.
pub fn run(provider: &Provider, name: &str, command: Vec<String>, settings: &Value) -> Vec<Check> {
    let checks = agent_command(provider, name, command).and_then(|command| {
        if !command.is_empty() {
            out::note(format!("Trying it on `{}`, in a scratch folder.", command.join(" ")));
        }
        let subject = Subject { provider, name, command, settings: settings.to_string() };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        Ok(runtime.map_err(|error| error.to_string())?.block_on(subject.checks()))
    });
    checks.unwrap_or_else(|cause| vec![Check::new("it has an agent to run", Err(cause))])
}

fn agent_command(
    provider: &Provider,
    name: &str,
    given: Vec<String>,
) -> Result<Vec<String>, String> {
    const CURE: &str = "give the agent's command after `--`";
    let own = || provider.default_command(name).map_err(|_| format!("it needs a command: {CURE}"));
    let mut command = if given.is_empty() { own()? } else { given };
    if let Some(program) = command.first_mut() {
        let found =
            which::which(&program).map_err(|_| format!("`{program}` is not found: {CURE}"))?;
        *program = std::path::absolute(found).map_err(|it| it.to_string())?.display().to_string();
    }
    Ok(command)
}

impl Subject<'_> {
    async fn checks(&self) -> Vec<Check> {
        let turn = self.check(a_turn).await;
        let has_process = turn == Ok(true);
        let failed = turn.is_err();
        let mut checks = vec![Check::new("a turn completes with an answer", turn.map(drop))];
        // The rest would only wait as long to say the same.
        if !failed {
            checks
                .push(Check::new("an interrupt ends a turn, once", self.check(an_interrupt).await));
        }
        if has_process {
            checks.push(Check::new(
                "a crash of its process is no success",
                self.check(a_crash).await,
            ));
            checks.push(Check::new("junk on its output ends no turn", self.check(junk).await));
        }
        checks
    }

    async fn check<T>(
        &self,
        story: impl AsyncFnOnce(&mut Rig) -> Result<T, String>,
    ) -> Result<T, String> {
        let mut rig = Rig::new(self).await?;
        let outcome = timeout(PATIENCE, async {
            rig.open().await?;
            story(&mut rig).await
        });
        let outcome = outcome.await;
        let outcome = outcome.unwrap_or_else(|_| Err(rig.stalled(PATIENCE)));
        rig.end_process().await;
        outcome
    }
}

/// Returns whether it launched a process.
async fn a_turn(rig: &mut Rig<'_>) -> Result<bool, String> {
    rig.start_turn(PROMPT).await?;
    rig.complete_turn().await?;
    if !rig.has_answered {
        return Err("the turn completed with no text".into());
    }
    Ok(rig.launches > 0)
}

/// The agent may finish first, or have to be killed. What it must not do is upset the next turn.
async fn an_interrupt(rig: &mut Rig<'_>) -> Result<(), String> {
    rig.start_turn(PROMPT).await?;
    if rig.is_in_turn() {
        rig.feed(Input::Interrupt).await?;
    }
    match timeout(GRACE, rig.end_of_turn()).await {
        Ok(outcome) => match outcome? {
            Some(Outcome::Failed(failure)) => Err(format!("the turn failed: {}", failure.message)),
            _ if rig.is_over => Ok(()),
            _ => a_turn(rig).await.map(drop).map_err(|cause| format!("in the next turn, {cause}")),
        },
        Err(_) if rig.launches == 0 => Err(rig.stalled(GRACE)),
        Err(_) => {
            out::warn("its agent ignored an interrupt, so the daemon will have to kill it");
            Ok(())
        }
    }
}

async fn a_crash(rig: &mut Rig<'_>) -> Result<(), String> {
    rig.start_turn(PROMPT).await?;
    let launches = rig.launches;
    rig.crash().await?;
    match rig.end_of_turn().await? {
        // One that starts its agent again may go on to finish the turn.
        Some(Outcome::Completed) if rig.launches == launches => {
            Err("it reported `completed` for a turn whose agent was killed".into())
        }
        _ => Ok(()),
    }
}

async fn junk(rig: &mut Rig<'_>) -> Result<(), String> {
    rig.start_turn(PROMPT).await?;
    let long = [Input::Line("é".repeat(1 << 20)), Input::OverlongLine("x".repeat(1024))];
    for input in JUNK.map(|line| Input::Line(line.into())).into_iter().chain(long) {
        let shown = format!("{:.60}", format!("{input:?}"));
        let was_in_turn = rig.is_in_turn();
        rig.feed(input).await.map_err(|cause| format!("given {shown}, {cause}"))?;
        if was_in_turn && !rig.is_in_turn() {
            return Err(format!("given {shown}, it ended the turn"));
        }
    }
    rig.complete_turn().await
}
