//! The options of every command that adds jobs.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use rouse_api::{Accepted, Command, JobOptions, LandMode, NewJob};
use rouse_client::Connection;

use crate::commands::thread::options::ThreadOptions;
use crate::context::Context;
use crate::input::with_an_agent;

/// What `job set` can change too.
#[derive(Debug, clap::Args)]
#[group(id = "job-settings")]
#[command(next_help_heading = "Job options")]
pub struct Settings {
    /// Start only once these jobs have landed or are done
    #[arg(long, value_name = "JOBS", value_delimiter = ',')]
    after: Option<Vec<String>>,
    /// What to do once the check has passed. The default is auto if there is a check, else ask
    #[arg(long, value_name = "HOW", value_parser = land_mode())]
    pub land: Option<LandMode>,
    /// The check, in place of the project's. It is run by `sh -c`
    #[arg(long, value_name = "LINE")]
    pub check: Option<String>,
    /// How often the job may be sent back to its agent
    #[arg(long, value_name = "N")]
    pub fixes: Option<u32>,
    /// An agent that reviews the change before it lands, or '' for none
    #[arg(long, value_name = "AGENT")]
    pub reviewer: Option<String>,
    /// A job that changes nothing is done, and does not wait for review
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", hide_possible_values = true)]
    pub allow_empty: Option<bool>,
}

impl Settings {
    pub fn after(&self) -> Option<Vec<String>> {
        let names = self.after.as_ref()?.iter().map(|name| name.trim());
        Some(names.filter(|name| !name.is_empty()).map(Into::into).collect())
    }
}

fn land_mode() -> impl TypedValueParser<Value = LandMode> {
    let modes = [LandMode::Auto, LandMode::Ask, LandMode::Branch];
    PossibleValuesParser::new(modes.map(LandMode::as_str))
        .try_map(|word| serde_json::from_value(word.into()))
}

#[derive(Debug, clap::Args)]
#[command(mut_arg("worktree", |arg| arg.hide(true)), mut_arg("base", |arg| arg.hide(true)))]
pub struct Options {
    #[command(flatten)]
    settings: Settings,
    /// The branch to land on, in place of the current one. It is made from HEAD if it is missing
    #[arg(long, value_name = "BRANCH")]
    onto: Option<String>,
    #[command(flatten, next_help_heading = "Thread options")]
    thread: ThreadOptions,
}

impl Options {
    /// Connects. The job that is returned has only the name and the title that were given.
    pub fn read(self, cx: &Context) -> anyhow::Result<(Connection, NewJob, JobOptions)> {
        let (connection, mut thread) = self.thread.read(cx, None)?;
        let job =
            NewJob { name: thread.name.take(), title: thread.title.take(), ..NewJob::default() };
        let after = self.settings.after();
        let Settings { land, check, fixes, reviewer, allow_empty, .. } = self.settings;
        let onto = self.onto;
        let options = JobOptions { thread, after, onto, land, check, fixes, reviewer, allow_empty };
        Ok((connection, job, options))
    }
}

/// Sends the command that `command` makes of `options`.
pub fn submit(
    connection: &mut Connection,
    options: JobOptions,
    command: impl Fn(JobOptions) -> Command,
) -> anyhow::Result<Accepted> {
    let thread = options.thread.clone();
    with_an_agent(connection, thread, |thread| command(JobOptions { thread, ..options.clone() }))
}
