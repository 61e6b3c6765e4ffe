//! `rouse plugin log`, and a decision in words.

use rouse_core::policy::{Cohort, Entry};
use rouse_protocol::method::{GetPluginLog, ListPlugins, PolicyDecision};
use serde::Deserialize;

use rouse_cli::out::{self, ACCENT, BAD, BOLD, DIM, paint};
use rouse_cli::text::one_line;
use rouse_cli::time::{clock, span};
use rouse_cli::{Connection, Context, Exit, Outcome};
use rouse_wasm::{Answer, Question, Topic, Verdict};

/// How many entries or tasks are named. `--json` has them all.
const NAMED: usize = 6;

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
            let (question, outcome) = read(decision)?;
            let shadow = if decision.shadow { " (shadow)" } else { "" };
            out::line(heading(decision, &question))?;
            out::line(verdict(&format!("{}{shadow}", decision.policy), &question, &outcome))?;
        }
        Ok(Exit::Done)
    }
}

/// Oldest first.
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

pub fn read(decision: &PolicyDecision) -> anyhow::Result<(Question, Result<Verdict, String>)> {
    let question = Question::from_json(&decision.input).map_err(anyhow::Error::msg)?;
    let reason = decision.reason.clone();
    Ok(match Option::<Answer>::deserialize(&decision.answer)? {
        Some(answer) => (question, Ok(Verdict { answer, reason })),
        None => (question, Err(reason)),
    })
}

/// When, about which thread, and what was asked.
pub fn heading(decision: &PolicyDecision, question: &Question) -> String {
    let asked = match &question.topic {
        Topic::Order { queue } => format!("order {}", entries(queue.iter())),
        Topic::CheckMove { proposed, .. } => format!("change to {}", entries(proposed.iter())),
        Topic::Deliver { cohort } => format!("deliver {}", tasks(cohort)),
        Topic::OnCancel { siblings } => format!("a cancelled wake leaves {}", tasks(siblings)),
        Topic::Approve { request } => {
            let paths = (!request.paths.is_empty()).then(|| list(request.paths.iter().cloned()));
            let what = request.command.clone().or(paths).unwrap_or_else(|| request.title.clone());
            format!("{} {}", request.kind, one_line(&what.replace('\n', " ⏎ "), 200))
        }
    };
    let (at, thread) = (paint(DIM, &clock(decision.at)), paint(BOLD, &decision.thread));
    format!("{at}  {thread}  {}", one_line(&asked, 400))
}

/// What `who` answered, and why.
pub fn verdict(who: &str, question: &Question, outcome: &Result<Verdict, String>) -> String {
    let (answer, reason) = match outcome {
        Ok(verdict) => (paint(ACCENT, &answer(&verdict.answer, &question.topic)), &verdict.reason),
        Err(cause) => (paint(BAD, "failed"), cause),
    };
    format!("  {}: {answer}  {}", one_line(who, 80), paint(DIM, &one_line(reason, 400)))
}

fn answer(answer: &Answer, topic: &Topic) -> String {
    match (answer, topic) {
        (Answer::Order(ids), Topic::Order { queue }) => {
            entries(ids.iter().filter_map(|id| queue.iter().find(|entry| entry.id == *id)))
        }
        (Answer::Wait(ms), _) => format!("wait {}", span(*ms)),
        (word, _) => serde_json::json!(word).as_str().unwrap_or_default().replace('_', " "),
    }
}

fn entries<'a>(queue: impl Iterator<Item = &'a Entry>) -> String {
    list(queue.map(|entry| match entry.is_wake {
        true => format!("wake #{}", entry.position),
        false => format!("\"{}\"", one_line(&entry.text, 24)),
    }))
}

fn tasks(cohort: &Cohort) -> String {
    let finished = list(cohort.finished.iter().map(|task| {
        format!("{} [{}]", one_line(task.title.as_ref().unwrap_or(&task.id), 24), task.status)
    }));
    format!("{finished}, with {} unfinished", cohort.unfinished)
}

fn list(mut items: impl Iterator<Item = String>) -> String {
    let named = items.by_ref().take(NAMED).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 if named.is_empty() => "nothing".into(),
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
