//! `rouse plugin test --replay`: runs a candidate policy on the recorded inputs.

use std::sync::Arc;

use rouse_api::method::PolicyDecision;
use serde::Serialize;
use serde_json::Value;

use super::log;
use rouse_cli::text::plural;
use rouse_cli::{Context, Exit, out};
use rouse_wasm::{CallOutcome, Plugin};

#[derive(Default, Serialize)]
pub struct Replay {
    replayed: u64,
    /// Calls in which the candidate gave no answer. Each is a difference too.
    pub failures: u64,
    differences: Vec<Difference>,
}

#[derive(Serialize)]
struct Difference {
    recorded: PolicyDecision,
    #[serde(flatten)]
    candidate: CallOutcome,
    #[serde(skip)]
    shown: String,
}

impl Replay {
    /// Replays the decisions of the candidate's kinds: all, or those of the policy `of`.
    pub fn run(
        candidate: &Plugin,
        settings: &Value,
        of: Option<String>,
        cx: &Context,
    ) -> anyhow::Result<Self> {
        let policy = candidate
            .policy()
            .map_err(|_| Exit::Usage.because("--replay is for policies, and this is a provider"))?;
        let settings = Arc::new(settings.clone());
        // A shadow's input repeats that of the live policy, so it is skipped unless it is named.
        let with_shadows = of.is_some();
        let mut replay = Self::default();
        for recorded in log::recorded(&mut cx.connect()?, of, u32::MAX)? {
            if !candidate.kinds.contains(&recorded.kind) || (recorded.shadow && !with_shadows) {
                continue;
            }
            let (mut input, then) = log::parse(&recorded)?;
            if !policy.has(&input.hook) {
                continue;
            }
            input.settings = settings.clone();
            let now = CallOutcome::from(policy.call(&input));
            replay.replayed += 1;
            replay.failures += u64::from(now.answer.is_none());
            if now.answer.is_some() && now.answer == then.answer {
                continue;
            }
            let shown = [
                log::heading(&recorded, &input),
                log::verdict(&format!("was, by {}", recorded.policy), &input, &then),
                log::verdict(&format!("now, by {}", candidate.name), &input, &now),
            ];
            replay.differences.push(Difference {
                recorded,
                candidate: now,
                shown: shown.join("\n"),
            });
        }
        Ok(replay)
    }

    pub fn print(&self) -> anyhow::Result<()> {
        for difference in &self.differences {
            out::line(&difference.shown)?;
        }
        match (self.replayed, self.differences.len()) {
            (0, _) => out::line("Nothing to replay: the daemon has recorded no such decision."),
            (all, 0) => out::line(format_args!("It agrees with {}.", plural(all, "decision"))),
            (all, n) => {
                out::line(format_args!("It differs in {n} of {}.", plural(all, "decision")))
            }
        }
    }
}
