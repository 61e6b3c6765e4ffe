//! The options of every command that makes a thread.

use anyhow::bail;
use rouse_api::method::ListProviders;
use rouse_api::{CreateThread, Isolation};
use rouse_client::Connection;

use super::set::Settings;
use crate::context::Context;
use crate::exit::Exit;
use crate::input::{self, Agents};
use crate::output::text::one_line;

const TITLE_COLUMNS: usize = 72;

#[derive(Debug, clap::Args)]
pub struct ThreadOptions {
    /// The provider, then any fallbacks: claude:MODEL,codex. Can be left out if only one is installed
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

impl ThreadOptions {
    /// Connects, and builds the command for a thread in the working directory. `prompt` gives it
    /// its default title.
    pub fn read(
        self,
        cx: &Context,
        prompt: Option<&str>,
    ) -> anyhow::Result<(Connection, CreateThread)> {
        let cwd = working_directory()?;
        let settings = self.settings.read()?;
        let mut connection = cx.connect()?;
        let agents = match self.agent.filter(|agent| !agent.is_empty()) {
            Some(agents) => agents,
            None => only_agent(&mut connection)?,
        };
        let Agents { first, fallbacks } = Agents::parse(&agents, settings.model)?;
        let create = CreateThread {
            cwd,
            model_selection: first,
            fallbacks: (!fallbacks.is_empty()).then_some(fallbacks),
            retries: settings.retries,
            priority: settings.priority,
            decline_after_ms: settings.decline_after_ms,
            name: self.name,
            title: settings.title.or(prompt.map(title)),
            runtime_mode: settings.runtime_mode,
            instructions: settings.instructions,
            isolation: (self.worktree || self.base.is_some()).then_some(Isolation::Worktree),
            base: self.base,
            token_budget: settings.token_budget.filter(|&budget| budget > 0),
            path: input::path(),
            policies: settings.policies,
            ..CreateThread::default()
        };
        Ok((connection, create))
    }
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
