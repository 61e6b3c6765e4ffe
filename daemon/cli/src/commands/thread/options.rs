//! The options of every command that makes a thread.

use rouse_api::{CreateThread, Isolation, ModelSelection};
use rouse_client::Connection;

use super::set::Settings;
use crate::context::Context;
use crate::input::{self, Agents};
use crate::output::text::title;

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
    /// Start the worktree from this revision or thread's work, in place of HEAD. Implies --worktree
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Run on this host of the config, in a worktree, or with `local` on this machine
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// Confine the agent, setup and the check with bubblewrap: they can write only to their own folders
    #[arg(long)]
    sandbox: bool,
    #[command(flatten)]
    settings: Settings,
}

impl ThreadOptions {
    /// Connects, and builds the command for a thread in the working directory. `prompt` gives it
    /// its default title. If no agent was named, the command has none: see [`input::with_an_agent`].
    pub fn read(
        self,
        cx: &Context,
        prompt: Option<&str>,
    ) -> anyhow::Result<(Connection, CreateThread)> {
        let cwd = input::working_directory()?;
        let settings = self.settings.read()?;
        let connection = cx.connect()?;
        let Agents { first, fallbacks } = match self.agent.filter(|agent| !agent.is_empty()) {
            Some(agents) => Agents::parse(&agents, settings.model)?,
            None => {
                let first = ModelSelection { instance_id: String::new(), model: settings.model };
                Agents { first, fallbacks: Vec::new() }
            }
        };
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
            host: self.host,
            sandbox: self.sandbox.then_some(true),
            token_budget: settings.token_budget.filter(|&budget| budget > 0),
            max_cost_usd: settings.max_cost_usd,
            hard_budget: settings.hard_budget,
            effort: settings.effort,
            path: input::path(),
            policies: settings.policies,
            ..CreateThread::default()
        };
        Ok((connection, create))
    }
}
