//! `rouse doctor`: what is wrong, and its cure.

mod daemon;
mod machine;

use serde::Serialize;

use super::out::{self, BAD, DIM, GOOD, WARN, paint};
use super::text::{clean, plural};
use super::{Context, Exit, Outcome};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warning,
    Problem,
}

#[derive(Debug, Serialize)]
struct Finding {
    check: String,
    status: Level,
    message: String,
    hint: Option<String>,
}

impl Level {
    fn of(self, check: &str, message: impl Into<String>) -> Finding {
        Finding { check: check.into(), status: self, message: message.into(), hint: None }
    }
}

impl Finding {
    fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    fn from_error(check: &str, error: &anyhow::Error) -> Self {
        let (_, hint) = super::exit::classify(error);
        Self { hint, ..Level::Problem.of(check, format!("{error:#}")) }
    }

    fn render(&self) -> String {
        let mark = match self.status {
            Level::Ok => paint(GOOD, "ok     "),
            Level::Warning => paint(WARN, "warning"),
            Level::Problem => paint(BAD, "problem"),
        };
        let margin = format!("\n{:21}", "");
        let hang = |text: &str| clean(text).trim_end().replace('\n', &margin);
        let hint = self
            .hint
            .as_deref()
            .map(|hint| format!("{margin}{} {}", paint(DIM, "hint:"), hang(hint)));
        format!(
            "{mark}  {:11} {}{}",
            clean(&self.check),
            hang(&self.message),
            hint.unwrap_or_default()
        )
    }
}

/// Prints each finding as it is made, since an agent's handshake can take a while.
struct Report<'a> {
    cx: &'a Context,
    findings: Vec<Finding>,
}

impl Report<'_> {
    fn add(&mut self, findings: impl IntoIterator<Item = Finding>) -> anyhow::Result<()> {
        for finding in findings {
            if !self.cx.json {
                out::line(finding.render())?;
            }
            self.findings.push(finding);
        }
        Ok(())
    }
}

pub fn run(cx: &Context) -> Outcome {
    let home = &cx.home;
    let mut report = Report { cx, findings: Vec::new() };
    let (mut daemon, finding) = daemon::reach(home);
    report.add([finding])?;
    let status = daemon.as_ref().map(|daemon| &daemon.status);
    report.add([machine::config(cx, status), machine::store(home, status)])?;
    report.add([machine::disk(home), machine::socket(home), machine::git()])?;
    report.add(machine::service(home, status))?;
    match &mut daemon {
        Some(daemon) => {
            report.add(daemon.plugins())?;
            report.add(daemon.agents(home))?;
        }
        None => report.add([
            Level::Warning.of("agents", "not checked, nor plugins: that takes the daemon")
        ])?,
    }
    let problems = report.findings.iter().filter(|one| one.status == Level::Problem).count();
    let verdict = match problems {
        0 => "No problems found.".into(),
        _ => format!("{} found.", plural(problems as u64, "problem")),
    };
    cx.done(&serde_json::json!({ "checks": report.findings }), &verdict)?;
    Ok(match (daemon, problems) {
        (None, _) => Exit::Unreachable,
        (_, 0) => Exit::Done,
        _ => Exit::Failed,
    })
}
