//! The commands that run in the project's folder: `publish`, and a schedule's `--if` and `--import`.

use std::future::pending;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rouse_api::{Job, Refusal};
use rouse_client::backlog::{self, Backlog};
use rouse_core::effect::{Obstacle, ScheduleOutcome};
use rouse_core::model::Location;

use super::process::{Ended, Process, Status};

const TIME_LIMIT: Duration = Duration::from_secs(10 * 60);
/// How much of a failed command's output is quoted.
const QUOTED_BYTES: usize = 1_000;

pub async fn publish(location: &Location, command: &[String], job: &Job) -> Result<(), Obstacle> {
    let mut process = in_project(command, location)?;
    let branch = job.branch.as_ref().unwrap_or(&job.target);
    process.command.env("ROUSE_JOB", &job.name).env("ROUSE_BRANCH", branch).stdin(Stdio::piped());
    let mut input = serde_json::to_vec(job).expect("a job is plain data");
    input.push(b'\n');
    succeeded(&command.join(" "), &process.run(&input, pending()).await?)
}

/// Runs a firing's `condition`, and then its `import`.
pub async fn fire(
    schedule: &str,
    location: &Location,
    condition: Option<String>,
    import: Option<String>,
) -> Result<ScheduleOutcome, Obstacle> {
    let shell = |line: &str| {
        let mut process = in_project(&["sh", "-c", line], location)?;
        process.command.env("ROUSE_SCHEDULE", schedule);
        Ok::<_, Obstacle>(process)
    };
    if let Some(line) = &condition {
        match shell(line)?.run(&[], pending()).await? {
            Ended { status: status @ Status::Exited(_), .. } if !status.is_success() => {
                return Ok(ScheduleOutcome::Skipped(status.to_string()));
            }
            ended => succeeded(line, &ended)?,
        }
    }
    let Some(line) = &import else {
        return Ok(ScheduleOutcome::Proceed { jobs: Vec::new(), ticked: Vec::new() });
    };
    let (ended, output) = shell(line)?.output(backlog::MAX_BYTES).await?;
    // A command that wrote too much was killed for it, and the parser says so.
    if output.len() <= backlog::MAX_BYTES {
        succeeded(line, &ended)?;
    }
    let Backlog { jobs, ticked } = backlog::parse(output).map_err(Refusal::from)?;
    Ok(ScheduleOutcome::Proceed { jobs, ticked })
}

fn in_project(words: &[impl AsRef<str>], location: &Location) -> Result<Process, Obstacle> {
    let mut process = Process::new(words, Path::new(&location.cwd), location, TIME_LIMIT, None)?;
    process.command.env("ROUSE_PROJECT", &location.cwd);
    Ok(process)
}

fn succeeded(command: &str, Ended { status, tail }: &Ended) -> Result<(), Obstacle> {
    if status.is_success() {
        return Ok(());
    }
    let end = &tail[tail.ceil_char_boundary(tail.len().saturating_sub(QUOTED_BYTES))..];
    Err(Obstacle(format!("`{command:.200}` failed ({status}). {end}").trim_end().into()))
}
