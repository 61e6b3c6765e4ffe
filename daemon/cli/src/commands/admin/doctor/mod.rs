//! `rouse doctor`: finds what is wrong, and says how to fix it.

mod daemon;
mod finding;
mod machine;

pub use self::finding::Finding;
use self::finding::Level;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::out;
use crate::output::text::plural;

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
    let (mut daemon, finding) = daemon::connect(home);
    report.add([finding])?;
    let status = daemon.as_ref().map(|daemon| &daemon.status);
    report.add([machine::config(cx, status), machine::store(home, status)])?;
    report.add([machine::disk(home), machine::socket(home), machine::git()])?;
    report.add(machine::sandbox())?;
    report.add(machine::service(home, status))?;
    match &mut daemon {
        Some(daemon) => {
            report.add(daemon.plugins())?;
            report.add(daemon.agents(home))?;
            report.add(daemon.hosts())?;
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
