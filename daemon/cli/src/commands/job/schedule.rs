//! `rouse schedule`.

use std::time::Duration;

use anyhow::bail;
use clap::{ArgGroup, Subcommand};
use jiff::tz::TimeZone;
use rouse_api::method::ListSchedules;
use rouse_api::{
    AddSchedule, Command, CreateThread, JobOptions, NewJob, ScheduleWhat, ScheduleWhen,
};
use rouse_client::Connection;

use super::options::{Options, submit};
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::input;
use crate::output::out;
use crate::output::schedules::schedule_table;
use crate::output::time::clock;

#[derive(Debug, Subcommand)]
pub enum ScheduleCommand {
    /// Add a schedule, with one option for when it fires and one for what it does
    Add(Box<Add>),
    /// List the schedules, with their next times and what came of the last
    #[command(visible_alias = "list")]
    Ls,
    /// Fire a schedule now. Its next time stays
    Run(Name),
    /// Keep a schedule from firing
    Pause(Name),
    /// Let a schedule fire again
    Resume(Name),
    /// Remove a schedule. The jobs that it added stay
    #[command(visible_alias = "remove")]
    Rm(Name),
}

#[derive(Debug, clap::Args)]
pub struct Name {
    /// The schedule's name
    name: String,
}

impl ScheduleCommand {
    pub fn run(self, cx: &Context) -> Outcome {
        let (done, command) = match self {
            Self::Add(args) => return args.run(cx),
            Self::Ls => return list(cx),
            Self::Run(Name { name }) => (
                format!("Fired {name}. `rouse schedule ls` shows what came of it."),
                Command::RunSchedule { name },
            ),
            Self::Pause(Name { name }) => {
                (format!("Paused {name}."), Command::PauseSchedule { name })
            }
            Self::Resume(Name { name }) => {
                (format!("Resumed {name}."), Command::ResumeSchedule { name })
            }
            Self::Rm(Name { name }) => {
                (format!("Removed {name}."), Command::RemoveSchedule { name })
            }
        };
        cx.done(&cx.connect()?.command(command)?, &done)
    }
}

fn list(cx: &Context) -> Outcome {
    let listing = cx.connect()?.call(&ListSchedules {})?;
    if cx.json {
        out::json(&listing)?;
    } else if listing.schedules.is_empty() {
        out::note("No schedules yet. `rouse schedule add --help` shows how to add one.");
    } else {
        out::write(&schedule_table(&listing.schedules))?;
    }
    Ok(Exit::Done)
}

#[derive(Debug, clap::Args)]
#[command(group = ArgGroup::new("when").required(true).args(["cron", "every", "at"]))]
#[command(group = ArgGroup::new("what").required(true).args(["job", "send", "import"]))]
pub struct Add {
    /// The schedule's name
    #[arg(value_name = "NAME")]
    schedule: String,
    /// At the times of a cron line, such as "0 2 * * *"
    #[arg(long, value_name = "LINE", help_heading = "When")]
    cron: Option<String>,
    /// At this interval, such as 10m. At least 1s
    #[arg(long, value_name = "TIME", value_parser = input::duration, help_heading = "When")]
    every: Option<Duration>,
    /// Once: at 02:00, "tomorrow 9:30", "2027-01-31 02:00" or "in 2h"
    #[arg(long, value_name = "TIME", help_heading = "When")]
    at: Option<String>,
    /// The time zone of --cron or --at, such as Europe/Berlin. The default is the local one
    #[arg(long, value_name = "ZONE", conflicts_with = "every", help_heading = "When")]
    tz: Option<String>,
    /// Skip a firing unless this line succeeds. It is run by `sh -c`
    #[arg(long = "if", value_name = "LINE", help_heading = "When")]
    condition: Option<String>,
    /// Add a new job each time
    #[arg(long, value_name = "PROMPT", help_heading = "What")]
    job: Option<String>,
    /// Queue a message for a thread
    #[arg(long, num_args = 2, value_names = ["THREAD", "TEXT"], help_heading = "What")]
    #[arg(action = clap::ArgAction::Set, allow_hyphen_values = true)]
    send: Option<Vec<String>>,
    /// Run this line with `sh -c`, and import its output as a backlog
    #[arg(long, value_name = "LINE", help_heading = "What")]
    import: Option<String>,
    #[command(flatten)]
    options: Options,
}

impl Add {
    fn run(self, cx: &Context) -> Outcome {
        let when = self.when()?;
        let (mut connection, named, options) = self.options.read(cx)?;
        let what = match (self.job, self.send.as_deref(), self.import) {
            (Some(prompt), ..) => {
                ScheduleWhat::Job { job: NewJob { prompt: input::message(prompt)?, ..named } }
            }
            _ if named != NewJob::default() => {
                bail!(
                    Exit::Usage.because("--name and --title go with --job").hint("leave them out")
                )
            }
            (_, Some([thread, text]), _) => message(&mut connection, thread, text, &options)?,
            (.., line) => ScheduleWhat::Import { line: line.unwrap_or_default() },
        };
        let add = AddSchedule { name: self.schedule, when, what, r#if: self.condition, options };
        let accepted = submit(&mut connection, add.options.clone(), |options| {
            Command::AddSchedule(AddSchedule { options, ..add.clone() }.into())
        })?;
        let schedules = connection.call(&ListSchedules {})?.schedules;
        let next = schedules.iter().find(|it| it.name == add.name).and_then(|it| it.next_at);
        let next = next.map(|at| format!(" It fires next at {}.", clock(at))).unwrap_or_default();
        cx.done(&accepted, &format!("Added {}.{next}", add.name))
    }

    fn when(&self) -> anyhow::Result<ScheduleWhen> {
        if let Some(every) = self.every {
            return Ok(ScheduleWhen::Every {
                ms: every.as_millis().try_into().unwrap_or(u64::MAX),
            });
        }
        if let Some(line) = self.cron.clone() {
            // The daemon may have been started in another zone than the caller's.
            let tz = self.tz.clone().or_else(|| TimeZone::system().iana_name().map(Into::into));
            return Ok(ScheduleWhen::Cron { line, tz });
        }
        let zone = self.tz.as_deref().map_or_else(|| Ok(TimeZone::system()), TimeZone::get);
        let zone = zone.map_err(|_| {
            let zone = self.tz.as_deref().unwrap_or_default();
            let error = Exit::Refused.because(format!("there is no time zone {zone:?}"));
            error.hint("give one such as Europe/Berlin or UTC")
        })?;
        let (text, now) = (self.at.as_deref().unwrap_or_default(), jiff::Timestamp::now());
        let time = input::moment(text, &now.to_zoned_datetime(zone)).ok_or_else(|| {
            let error = Exit::Usage.because(format!("--at {text:?} is not a time"));
            error.hint(r#"give one such as 02:00, "tomorrow 9:30", "2027-01-31 02:00" or "in 2h""#)
        })?;
        Ok(ScheduleWhen::At { time: time.into() })
    }
}

fn message(
    connection: &mut Connection,
    thread: &str,
    text: &str,
    options: &JobOptions,
) -> anyhow::Result<ScheduleWhat> {
    // The agent is let through, since it may come from ROUSE_AGENT.
    let CreateThread { cwd, path, model_selection, fallbacks, .. } = options.thread.clone();
    let thread_options =
        CreateThread { cwd, path, model_selection, fallbacks, ..Default::default() };
    if *options != (JobOptions { thread: thread_options, ..JobOptions::default() }) {
        let error = Exit::Usage.because("--send takes none of the options of a job or a thread");
        bail!(error.hint(format!("`rouse set {thread}` changes the thread")));
    }
    let text = input::message(text.into())?;
    Ok(ScheduleWhat::Send { thread_id: connection.thread(thread)?.id, text })
}
