//! `rouse job land`, `retry`, `cancel`, `set`, `pause` and `resume`.

use anyhow::bail;
use rouse_api::method::GetJob;
use rouse_api::{Command, UpdateJob};

use super::options::Settings;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::input::{self, Agents, working_directory};

#[derive(Debug, clap::Args)]
pub struct Names {
    /// Jobs, by name or id
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
}

impl Names {
    pub fn land(self, cx: &Context) -> Outcome {
        self.each(cx, |job_id| Command::LandJob { job_id, if_updated_at: None }, "Approved")
    }

    pub fn retry(self, cx: &Context) -> Outcome {
        self.each(cx, |job_id| Command::RetryJob { job_id }, "Retrying")
    }

    pub fn cancel(self, cx: &Context) -> Outcome {
        self.each(cx, |job_id| Command::CancelJob { job_id }, "Cancelled")
    }

    /// All names are looked up first, so that a mistyped one changes nothing.
    fn each(self, cx: &Context, command: fn(String) -> Command, verb: &str) -> Outcome {
        let mut connection = cx.connect()?;
        let find = |job_id| connection.call(&GetJob { job_id }).map(|details| details.job);
        let jobs: Vec<_> = self.names.into_iter().map(find).collect::<Result<_, _>>()?;
        for job in jobs {
            let accepted = connection.command(command(job.id))?;
            cx.done(&accepted, &format!("{verb} {}.", job.name))?;
        }
        Ok(Exit::Done)
    }
}

#[derive(Debug, clap::Args)]
#[command(after_help = "The prompt, the agent and --after can change only until the job starts. \
    An empty --after or --check removes the job's own.")]
pub struct Set {
    /// A job's name or id
    name: String,
    /// The change to make, or `-` to read it from standard input
    #[arg(long, value_name = "TEXT")]
    prompt: Option<String>,
    /// The title, which is the subject of the job's commit
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// The provider, then any fallbacks: claude:MODEL,codex
    #[arg(short, long)]
    agent: Option<String>,
    /// Higher starts first
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    #[command(flatten)]
    settings: Settings,
}

impl Set {
    pub fn run(self, cx: &Context) -> Outcome {
        let agents = self.agent.map(|list| Agents::parse(&list, None)).transpose()?;
        let change = UpdateJob {
            job_id: String::new(),
            title: self.title,
            prompt: self.prompt.map(input::message).transpose()?,
            after: self.settings.after(),
            agents: agents.map(|agents| [vec![agents.first], agents.fallbacks].concat()),
            priority: self.priority,
            land: self.settings.land,
            check: self.settings.check,
            fixes: self.settings.fixes,
            reviewer: self.settings.reviewer,
            allow_empty: self.settings.allow_empty,
        };
        if change == UpdateJob::default() {
            let error = Exit::Usage.because("nothing to set");
            bail!(error.hint("`rouse job set --help` lists what can be"));
        }
        let done = format!("Changed {}.", self.name);
        let change = UpdateJob { job_id: self.name, ..change };
        cx.done(&cx.connect()?.command(Command::UpdateJob(change.into()))?, &done)
    }
}

pub fn pause(cx: &Context) -> Outcome {
    let pause = Command::PauseJobs { project_id: working_directory()? };
    let done = "Paused: no job starts in this project until `rouse job resume`.";
    cx.done(&cx.connect()?.command(pause)?, done)
}

pub fn resume(cx: &Context) -> Outcome {
    let resume = Command::ResumeJobs { project_id: working_directory()? };
    cx.done(&cx.connect()?.command(resume)?, "Resumed: this project's jobs may start.")
}
