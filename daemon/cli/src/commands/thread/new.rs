//! `rouse new` and `rouse run`.

use anyhow::bail;
use rouse_api::method::{GetThreadProjection, ListProviders, Projection};
use rouse_api::{
    Accepted, Command, CreateThread, DispatchMessage, Isolation, ModelSelection, RefusalCode,
};
use rouse_client::Connection;

use super::set::Settings;
use super::wait::{self, Timeout};
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::input;
use crate::output::out;
use crate::output::text::one_line;
use crate::watch::interrupt;

const TITLE_COLUMNS: usize = 72;

#[derive(Debug, clap::Args)]
pub struct New {
    /// The first message, or `-` to read it from standard input
    prompt: Option<String>,
    #[command(flatten)]
    setup: Setup,
}

#[derive(Debug, clap::Args)]
pub struct Run {
    /// What to do, or `-` to read it from standard input
    prompt: String,
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    timeout: Timeout,
}

#[derive(Debug, clap::Args)]
struct Setup {
    /// The provider to work with. Can be left out if only one agent is installed
    #[arg(short, long, env = "ROUSE_AGENT", hide_env_values = true)]
    agent: Option<String>,
    /// The thread's name, in place of one made from the prompt
    #[arg(short, long)]
    name: Option<String>,
    /// Work in a git worktree of its own, on the branch rouse/NAME
    #[arg(short, long)]
    worktree: bool,
    /// Start the worktree from this revision, in place of HEAD. Implies --worktree
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    #[command(flatten)]
    settings: Settings,
}

impl New {
    pub fn run(self, cx: &Context) -> Outcome {
        let prompt = self.prompt.map(input::message).transpose()?;
        let (_, accepted, _) = self.setup.create(cx, prompt)?;
        match cx.json {
            true => out::json(&accepted)?,
            false => out::line(accepted.name.or(accepted.thread_id).unwrap_or_default())?,
        }
        Ok(Exit::Done)
    }
}

impl Run {
    pub fn run(self, cx: &Context) -> Outcome {
        let (connection, _, start) = self.setup.create(cx, Some(input::message(self.prompt)?))?;
        let (name, agent) = (&start.thread.name, &start.thread.model_selection.instance_id);
        interrupt::detach_on_ctrl_c(name, "wait")?;
        out::note(out::paint(out::DIM, &format!("Started {name} on {agent}.")));
        self.timeout.wait(cx, connection, start, wait::transcript_output(cx))
    }
}

impl Setup {
    /// Creates the thread and sends it the prompt. The projection is read between the two steps.
    fn create(
        self,
        cx: &Context,
        prompt: Option<String>,
    ) -> anyhow::Result<(Connection, Accepted, Projection)> {
        let cwd = working_directory()?;
        let settings = self.settings.read()?;
        let mut connection = cx.connect()?;
        let instance_id = match self.agent.filter(|agent| !agent.is_empty()) {
            Some(agent) => agent,
            None => only_agent(&mut connection)?,
        };
        let create = CreateThread {
            cwd,
            model_selection: ModelSelection { instance_id, model: settings.model },
            name: self.name,
            title: settings.title.or(prompt.as_deref().map(title)),
            runtime_mode: settings.runtime_mode,
            instructions: settings.instructions,
            isolation: (self.worktree || self.base.is_some()).then_some(Isolation::Worktree),
            base: self.base,
            token_budget: settings.token_budget.filter(|&budget| budget > 0),
            path: input::path(),
            policies: settings.policies,
            ..CreateThread::default()
        };
        let mut accepted = connection.command(Command::CreateThread(create.into()))?;
        let thread_id = accepted.thread_id.clone().unwrap_or_default();
        let start = connection
            .call(&GetThreadProjection { thread_id: thread_id.clone(), ..Default::default() })?;
        if let Some(text) = prompt {
            let sent = send_first(&mut connection, thread_id, text)?;
            accepted = Accepted { thread_id: accepted.thread_id, name: accepted.name, ..sent };
        }
        Ok((connection, accepted, start))
    }
}

fn send_first(
    connection: &mut Connection,
    thread_id: String,
    text: String,
) -> rouse_client::Result<Accepted> {
    let message = DispatchMessage { thread_id: thread_id.clone(), text, ..Default::default() };
    connection.command(Command::Dispatch(message)).inspect_err(|error| {
        // A refused prompt must leave no empty thread. The refusal is reported even if this fails.
        if let rouse_client::Error::Refused(refusal) = error
            && refusal.code != RefusalCode::OutcomeUnknown
        {
            let _ = connection.command(Command::Delete { thread_id });
        }
    })
}

fn title(prompt: &str) -> String {
    one_line(prompt.trim_start().lines().next().unwrap_or_default(), TITLE_COLUMNS)
}

fn working_directory() -> anyhow::Result<String> {
    let unusable = |cause: String| {
        let error = Exit::Refused.because(format!("can't work in this directory: {cause}"));
        error.hint("choose another with -C DIR")
    };
    let cwd = std::env::current_dir().map_err(|error| unusable(error.to_string()))?;
    Ok(cwd.into_os_string().into_string().map_err(|_| unusable("its path is not UTF-8".into()))?)
}

fn only_agent(connection: &mut Connection) -> anyhow::Result<String> {
    let providers = connection.call(&ListProviders { path: input::path() })?.providers;
    let real = providers.into_iter().filter(|provider| !provider.command.is_empty());
    let mut names: Vec<_> = real.map(|provider| provider.name).collect();
    match names.len() {
        1 => Ok(names.remove(0)),
        0 => bail!(
            Exit::Refused
                .because("no agent was found on the PATH or in the config")
                .hint("install one, or try Rouse for free with `--agent replay`")
        ),
        _ => bail!(
            Exit::Usage
                .because(format!("there are several agents: {}", names.join(", ")))
                .hint("choose one with --agent, or set ROUSE_AGENT")
        ),
    }
}
