//! `rouse acp`.

use rouse_api::{CreateThread, RuntimeMode};

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::input::{self, Agents};

#[derive(Debug, clap::Args)]
pub struct Acp {
    /// The provider of new sessions, then any fallbacks: claude:MODEL,codex
    #[arg(short, long, env = "ROUSE_AGENT", hide_env_values = true)]
    agent: Option<String>,
    /// What the agents of new sessions may do without approval
    #[arg(long, value_parser = input::mode())]
    mode: Option<RuntimeMode>,
}

impl Acp {
    pub fn run(self, cx: &Context) -> Outcome {
        let mut template = CreateThread {
            runtime_mode: self.mode,
            path: input::path(),
            ..CreateThread::default()
        };
        if let Some(agents) = self.agent.filter(|agents| !agents.is_empty()) {
            let Agents { first, fallbacks } = Agents::parse(&agents, None)?;
            template.model_selection = first;
            template.fallbacks = (!fallbacks.is_empty()).then_some(fallbacks);
        }
        rouse_acp::serve(&cx.home, template)?;
        Ok(Exit::Done)
    }
}
