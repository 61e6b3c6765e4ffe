//! `rouse plugin log`, and how a recorded decision is shown.

use anyhow::Context as _;
use rouse_api::method::{GetPluginLog, ListPlugins, PolicyDecision};
use rouse_core::policy::AnyAnswer;
use rouse_core::with_hook;
use serde::Deserialize;

use rouse_cli::out::{self, ACCENT, BAD, BOLD, DIM, WARN, paint};
use rouse_cli::text::one_line;
use rouse_cli::time::clock;
use rouse_cli::{Connection, Context, Exit, Outcome};
use rouse_wasm::{CallOutcome, PolicyInput};

use super::describe::Describe;

#[derive(Debug, clap::Args)]
pub struct Log {
    /// Only this policy's
    policy: Option<String>,
    /// How many of the latest
    #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 20)]
    limit: u32,
}

impl Log {
    pub fn run(self, cx: &Context) -> Outcome {
        let decisions = recorded(&mut cx.connect()?, self.policy, self.limit)?;
        if cx.json {
            return out::json(&serde_json::json!({ "decisions": decisions })).map(|()| Exit::Done);
        }
        if decisions.is_empty() {
            out::note("No decision has been made since the daemon started.");
        }
        for decision in &decisions {
            let (input, outcome) = parse(decision)?;
            let shadow = if decision.shadow { " (shadow)" } else { "" };
            out::line(heading(decision, &input))?;
            out::line(verdict(&format!("{}{shadow}", decision.policy), &input, &outcome))?;
            if let Some(why) = &decision.overruled {
                out::line(format_args!("  {} {}", paint(WARN, "overruled:"), one_line(why, 400)))?;
            }
        }
        Ok(Exit::Done)
    }
}

/// Fetches the latest decisions, oldest first.
pub fn recorded(
    daemon: &mut Connection,
    policy: Option<String>,
    limit: u32,
) -> anyhow::Result<Vec<PolicyDecision>> {
    let decisions =
        daemon.call(&GetPluginLog { name: policy.clone(), limit: Some(limit) })?.decisions;
    if let Some(name) = policy.filter(|_| decisions.is_empty())
        && daemon.call(&ListPlugins {})?.plugins.iter().all(|plugin| plugin.name != name)
    {
        let unknown = Exit::Refused.because(format!("there is no policy `{name}`"));
        return Err(unknown.hint("`rouse plugin ls` lists them").into());
    }
    Ok(decisions)
}

pub fn parse(decision: &PolicyDecision) -> anyhow::Result<(PolicyInput, CallOutcome)> {
    let input = PolicyInput::deserialize(&decision.input).context("can't read a recorded input")?;
    let answer = Some(&decision.answer).filter(|json| !json.is_null());
    let answer = answer.map(|json| input.hook.parse_answer(json)).transpose()?;
    Ok((input, CallOutcome { answer, reason: decision.reason.clone() }))
}

/// The line with the time, the thread and what was asked.
pub fn heading(decision: &PolicyDecision, input: &PolicyInput) -> String {
    let asked = with_hook!(&input.hook, hook => hook.describe());
    let (at, thread) = (paint(DIM, &clock(decision.at)), paint(BOLD, &decision.thread));
    format!("{at}  {thread}  {}", one_line(&asked, 400))
}

/// The line with what `who` answered, and why.
pub fn verdict(who: &str, input: &PolicyInput, outcome: &CallOutcome) -> String {
    let answer = match outcome.answer.clone() {
        Some(answer) => paint(ACCENT, &with_hook!(&input.hook, hook => describe(hook, answer))),
        None => paint(BAD, "failed"),
    };
    format!("  {}: {answer}  {}", one_line(who, 80), paint(DIM, &one_line(&outcome.reason, 400)))
}

fn describe<H: Describe>(hook: &H, answer: AnyAnswer) -> String {
    hook.describe_answer(&H::downcast(answer).expect("a hook gets its own type of answer"))
}
