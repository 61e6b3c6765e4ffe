//! `rouse job add` and `rouse job import`.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::bail;
use clap::ValueHint;
use rouse_api::{AddedJob, Command, CreateJob, ImportJobs, NewJob, Refusal};
use rouse_client::backlog::{self, Backlog};

use super::options::{Options, submit};
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::input;
use crate::output::out::{self, DIM, PLAIN};
use crate::output::table::{Cell, Table};
use crate::output::text::{clean, one_line, plural};

#[derive(Debug, clap::Args)]
pub struct Add {
    /// The change to make, or `-` to read it from standard input
    prompt: String,
    /// If the project has a job with this key, add nothing and print that job's name
    #[arg(long)]
    key: Option<String>,
    #[command(flatten)]
    options: Options,
}

impl Add {
    pub fn run(self, cx: &Context) -> Outcome {
        let prompt = input::message(self.prompt)?;
        let (mut connection, named, options) = self.options.read(cx)?;
        let job = NewJob { prompt, key: self.key, ..named };
        let accepted = submit(&mut connection, options, |options| {
            Command::CreateJob(CreateJob { job: job.clone(), options }.into())
        })?;
        if cx.json {
            out::json(&accepted)?;
        } else if let Some(AddedJob { name, added, .. }) = accepted.jobs.iter().flatten().next() {
            out::line(clean(name))?;
            if !added {
                out::note("The project has a job with this key, so nothing was added.");
            }
        }
        Ok(Exit::Done)
    }
}

#[derive(Debug, clap::Args)]
#[command(mut_arg("name", |arg| arg.hide(true)), mut_arg("title", |arg| arg.hide(true)))]
pub struct Import {
    /// The backlog, or `-` to read it from standard input
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// Show what would be added, and add nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    options: Options,
}

impl Import {
    pub fn run(self, cx: &Context) -> Outcome {
        let Backlog { jobs, ticked } = backlog::parse(read(&self.file)?).map_err(Refusal::from)?;
        let (mut connection, named, options) = self.options.read(cx)?;
        if named != NewJob::default() {
            let error = Exit::Usage.because("the jobs of a backlog can't share a name or a title");
            bail!(error.hint("give an item its own, on a line such as `name: limit`"));
        }
        let dry_run = self.dry_run.then_some(true);
        let accepted = submit(&mut connection, options, |options| {
            let (jobs, ticked) = (jobs.clone(), Some(ticked.clone()));
            Command::ImportJobs(ImportJobs { jobs, options, ticked, dry_run }.into())
        })?;
        let outcomes = accepted.jobs.as_deref().unwrap_or_default();
        if !cx.json && outcomes.iter().any(|job| job.added) {
            added_table(&jobs, outcomes).print()?;
        }
        cx.done(&accepted, &conclusion(outcomes, self.dry_run))
    }
}

/// Reads up to a byte past the limit. The file may be a pipe, as with `<(gh issue list …)`.
fn read(file: &Path) -> anyhow::Result<Vec<u8>> {
    let read_all = |source: &mut dyn Read| {
        let mut bytes = Vec::new();
        source.take(backlog::MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = if file == Path::new("-") {
        input::claim_stdin()?;
        if io::stdin().is_terminal() {
            out::note("Type the list, then Ctrl-D.");
        }
        read_all(&mut io::stdin())
    } else {
        File::open(file).and_then(|mut file| read_all(&mut file))
    };
    bytes.map_err(|error| {
        let error = Exit::Refused.because(format!("can't read {}: {error}", file.display()));
        error.hint("name a Markdown or JSON file, or `-` for standard input").into()
    })
}

fn added_table(jobs: &[NewJob], outcomes: &[AddedJob]) -> Table<3> {
    let mut table = Table::new(["NAME", "AFTER", "TITLE"]);
    for (job, outcome) in jobs.iter().zip(outcomes).filter(|(_, outcome)| outcome.added) {
        let after = job.after.as_deref().unwrap_or_default().join(", ");
        table.row([
            outcome.name.as_str().into(),
            Cell::new(DIM, one_line(&after, 40)),
            Cell::new(PLAIN, one_line(job.title.as_deref().unwrap_or_default(), 100)),
        ]);
    }
    table
}

fn conclusion(outcomes: &[AddedJob], is_dry_run: bool) -> String {
    let added = outcomes.iter().filter(|job| job.added).count();
    let verb = if is_dry_run { "Would add" } else { "Added" };
    let jobs = plural(added as u64, "job");
    match (added, outcomes.len() - added) {
        (0, 0) => "The backlog has no jobs to do.".into(),
        (0, _) => "Nothing is new: the project has every job of the backlog.".into(),
        (_, 0) => format!("{verb} {jobs}."),
        (_, known) => format!("{verb} {jobs}, beside {known} that the project has."),
    }
}
