//! `rouse job show`: one job, and how it came to be where it is.

use rouse_api::method::{GetJob, JobDetails};
use rouse_api::{Job, JobCheck, JobHistoryEntry};

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::jobs::{short_commit, size, spend, state_label};
use crate::output::out::{self, BAD, BOLD, DIM, GOOD, PLAIN, paint};
use crate::output::styled::StyledText;
use crate::output::table::{Cell, Table, fields};
use crate::output::text::{clean, one_line};
use crate::output::time::clock;

const PROMPT_LINES: usize = 12;
const OUTPUT_LINES: usize = 40;

#[derive(Debug, clap::Args)]
pub struct Show {
    /// A job's name or id
    name: String,
    /// Print all of its prompt, and all that was kept of its last check's output
    #[arg(long)]
    full: bool,
}

impl Show {
    pub fn run(self, cx: &Context) -> Outcome {
        let details = cx.connect()?.call(&GetJob { job_id: self.name })?;
        if cx.json {
            out::json(&details)?;
            return Ok(Exit::Done);
        }
        let JobDetails { job, prompt, history, last_check } = details;
        let at_most = |lines| if self.full { usize::MAX } else { lines };
        let mut sections = vec![heading(&job), facts(&job)];
        if prompt.trim() != job.title {
            sections.push(prompt_section(&prompt, at_most(PROMPT_LINES)));
        }
        sections.push(history_table(&history).render(None));
        sections.extend(last_check.map(|check| check_section(&check, at_most(OUTPUT_LINES))));
        out::write(&sections.join("\n"))?;
        Ok(Exit::Done)
    }
}

fn heading(job: &Job) -> String {
    let (style, state) = state_label(job);
    let (name, state) = (paint(BOLD, &job.name), paint(style, state));
    let hint = job.hint.as_ref().map(|hint| format!("{} {}\n", paint(DIM, "next:"), clean(hint)));
    format!("{name}  {state}\n{}\n{}", clean(&job.summary), hint.unwrap_or_default())
}

fn facts(job: &Job) -> String {
    fields([
        ("title", Some(job.title.clone())),
        ("key", job.key.clone().filter(|key| *key != job.name && *key != job.title)),
        ("project", Some(job.project_id.clone())),
        ("target", Some(job.target.clone())),
        ("land", Some(job.land.to_string())),
        ("after", (!job.after.is_empty()).then(|| job.after.join(", "))),
        ("priority", (job.priority != 0).then(|| job.priority.to_string())),
        ("agent", Some(job.agent.clone())),
        ("thread", job.thread_id.clone()),
        ("reviewer", job.reviewer_thread_id.clone()),
        ("branch", job.branch.clone()),
        ("commit", job.commit.clone()),
        ("change", size(job)),
        ("fixes", Some(format!("{} of {}", job.fixes, job.max_fixes))),
        ("publish", job.publish.map(|state| state.to_string())),
        ("spent", spend(job.tokens, job.cost_usd, job.unpriced_tokens)),
    ])
}

fn prompt_section(prompt: &str, max_lines: usize) -> String {
    let mut styled = StyledText::default();
    let shown: Vec<_> = prompt.lines().take(max_lines).collect();
    styled.item(PLAIN, "› ", &shown.join("\n"));
    if let rest @ 1.. = prompt.lines().count() - shown.len() {
        styled.line(DIM, &format!("  … and {rest} more: --full"));
    }
    styled.take()
}

fn history_table(history: &[JobHistoryEntry]) -> Table<2> {
    let mut table = Table::new(["TIME", "HISTORY"]);
    for entry in history {
        table.row([Cell::new(DIM, clock(entry.at)), entry.text.as_str().into()]);
    }
    table
}

fn check_section(check: &JobCheck, max_lines: usize) -> String {
    let mut styled = StyledText::default();
    let (at, commit) = (clock(check.finished_at), short_commit(&check.commit));
    match check.passed {
        true => styled.line(GOOD, &format!("The last check passed at {at}, on {commit}")),
        false => {
            let status = &check.status;
            styled.line(BAD, &format!("The last check failed at {at}, on {commit}: {status}"));
        }
    }
    styled.line(DIM, &format!("$ {}", one_line(&check.command, 400)));
    let lines: Vec<_> = check.output.trim_end().lines().collect();
    let skipped = lines.len().saturating_sub(max_lines);
    if skipped > 0 {
        styled.line(DIM, &format!("… {skipped} more above: --full"));
    }
    lines[skipped..].iter().for_each(|line| styled.line(PLAIN, line));
    styled.take()
}
