//! `rouse plugin test --replay`: asks a candidate what the live policies were asked.

use std::sync::Arc;

use rouse_protocol::method::PolicyDecision;
use serde::Serialize;
use serde_json::{Value, json};

use super::decision;
use rouse_cli::text::plural;
use rouse_cli::{Context, Exit, out};
use rouse_wasm::{Plugin, Verdict};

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
    /// Null if the candidate failed.
    answer: Value,
    reason: String,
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
        // A shadow was asked just what the live policy was.
        let shadows = of.is_some();
        let mut replay = Self::default();
        for recorded in decision::recorded(&mut cx.connect()?, of, u32::MAX)? {
            if !candidate.kinds.contains(&recorded.kind) || (recorded.shadow && !shadows) {
                continue;
            }
            let (mut question, then) = decision::read(&recorded)?;
            question.settings = settings.clone();
            let now = policy.ask(&question);
            replay.replayed += 1;
            replay.failures += u64::from(now.is_err());
            if then.as_ref().is_ok_and(|a| now.as_ref().is_ok_and(|b| a.answer == b.answer)) {
                continue;
            }
            let shown = [
                decision::heading(&recorded, &question),
                decision::verdict(&format!("was, by {}", recorded.policy), &question, &then),
                decision::verdict(&format!("now, by {}", candidate.name), &question, &now),
            ];
            let (answer, reason) = match now {
                Ok(Verdict { answer, reason }) => (json!(answer), reason),
                Err(cause) => (Value::Null, cause),
            };
            replay.differences.push(Difference {
                recorded,
                answer,
                reason,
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
