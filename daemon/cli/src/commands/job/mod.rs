//! The commands for work that goes on unattended: jobs, their schedules and the report.

mod add;
mod control;
mod ls;
mod options;
mod report;
mod schedule;
mod show;
mod wait;

use clap::Subcommand;

use crate::context::Context;
use crate::exit::Outcome;

// Clap would show a doc comment here as the program's own description.
#[derive(Debug, Subcommand)]
pub enum BacklogCommand {
    /// Add changes that should end up tested and on a branch, and follow them
    #[command(subcommand)]
    Job(Box<JobCommand>),
    /// List the jobs: `job ls`
    Jobs(ls::Ls),
    /// Add jobs or send messages at set times
    #[command(subcommand)]
    Schedule(Box<schedule::ScheduleCommand>),
    /// Show what needs you, what landed and what it cost
    Report(report::Report),
}

#[derive(Debug, Subcommand)]
pub enum JobCommand {
    /// Add a job, and print its name
    Add(add::Add),
    /// Add all the jobs of a Markdown list or of JSON, or none. The options are their defaults
    Import(add::Import),
    /// List the current project's jobs
    #[command(visible_alias = "list")]
    Ls(ls::Ls),
    /// Show why a job is where it is, its history, and its last check's output
    Show(show::Show),
    /// Wait until jobs have finished or can't go on
    #[command(after_help = wait::EXIT_STATUS)]
    Wait(wait::Wait),
    /// Say yes to a job's change. Its check still has to pass
    Land(control::Names),
    /// Go on with a job from where it stopped, with a new allowance of fixes
    Retry(control::Names),
    /// Stop a job. Its work is kept
    Cancel(control::Names),
    /// Change a job that has not landed
    Set(control::Set),
    /// Start no more jobs in the current project. Live work goes on
    Pause,
    /// Let the current project's jobs start again
    Resume,
}

impl BacklogCommand {
    pub fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::Job(command) => command.run(cx),
            Self::Jobs(args) => args.run(cx),
            Self::Schedule(command) => command.run(cx),
            Self::Report(args) => args.run(cx),
        }
    }
}

impl JobCommand {
    fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::Add(args) => args.run(cx),
            Self::Import(args) => args.run(cx),
            Self::Ls(args) => args.run(cx),
            Self::Show(args) => args.run(cx),
            Self::Wait(args) => args.run(cx),
            Self::Set(args) => args.run(cx),
            Self::Land(names) => names.land(cx),
            Self::Retry(names) => names.retry(cx),
            Self::Cancel(names) => names.cancel(cx),
            Self::Pause => control::pause(cx),
            Self::Resume => control::resume(cx),
        }
    }
}
