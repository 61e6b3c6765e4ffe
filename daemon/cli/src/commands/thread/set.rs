//! `rouse set`, and the settings that it shares with `new`.

use std::time::Duration;

use anyhow::bail;
use rouse_api::{Command, PolicyChoice, RuntimeMode, UpdateThread, Usd};

use super::target::Target;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::input::{self, Agents};
use crate::output::out;

#[derive(Debug, clap::Args)]
pub struct Settings {
    /// The model, as the agent names it
    #[arg(short, long)]
    model: Option<String>,
    /// The reasoning effort, as `rouse models` lists it
    #[arg(long, value_name = "LEVEL")]
    effort: Option<String>,
    /// What the agent may do unasked. A new thread's default is approval-required
    #[arg(long, value_parser = input::mode())]
    mode: Option<RuntimeMode>,
    /// Instructions that stand for every turn, or `-` to read them from standard input
    #[arg(long, value_name = "TEXT")]
    instructions: Option<String>,
    /// Hold the tree once it has spent this many tokens, such as 500k
    #[arg(long, value_name = "TOKENS", value_parser = input::count::count)]
    budget: Option<u64>,
    /// Hold the tree once it has spent this many US dollars
    #[arg(long, value_name = "USD")]
    max_cost: Option<Usd>,
    /// Also interrupt live turns when a budget is spent. --hard-budget=false undoes it
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    hard_budget: Option<bool>,
    /// Try a run again this often if its agent is overloaded, crashes or loses its conversation
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// Higher gets a slot first. The default is 0
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// Decline a request that nobody answers for this long, such as 10m. 0 waits for ever
    #[arg(long, value_name = "TIME", value_parser = input::seconds)]
    decline_after: Option<Duration>,
    /// A title, in place of the prompt's first line
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// The policy that orders the queue
    #[arg(long, value_name = "POLICY")]
    ordering: Option<String>,
    /// The policy that decides when results wake the agent
    #[arg(long, value_name = "POLICY")]
    delivery: Option<String>,
    /// The policy that answers permission requests, or a chain such as rules,mine
    #[arg(long, value_name = "POLICY")]
    approval: Option<String>,
    /// The policy that decides whether a job may land
    #[arg(long, value_name = "POLICY")]
    gate: Option<String>,
    /// The policy that decides how a failed run goes on
    #[arg(long, value_name = "POLICY")]
    recovery: Option<String>,
}

impl Settings {
    /// The settings as an update, with its `thread_id` left empty.
    pub fn read(self) -> anyhow::Result<UpdateThread> {
        let Self { ordering, delivery, approval, gate, recovery, .. } = self;
        let policies = PolicyChoice { ordering, delivery, approval, gate, recovery };
        let millis =
            |time: Duration| time.as_micros().div_ceil(1000).try_into().unwrap_or(u64::MAX);
        Ok(UpdateThread {
            thread_id: String::new(),
            title: self.title,
            runtime_mode: self.mode,
            instructions: self.instructions.map(input::text).transpose()?,
            token_budget: self.budget,
            max_cost_usd: self.max_cost,
            hard_budget: self.hard_budget,
            effort: self.effort,
            policies: (policies != PolicyChoice::default()).then_some(policies),
            path: None,
            model: self.model,
            model_selection: None,
            fallbacks: None,
            retries: self.retries,
            priority: self.priority,
            decline_after_ms: self.decline_after.map(millis),
        })
    }
}

#[derive(Debug, clap::Args)]
pub struct Set {
    #[command(flatten)]
    target: Target,
    /// Move to this provider, then any fallbacks: claude:MODEL,codex. A new one gets a handover
    #[arg(short, long)]
    agent: Option<String>,
    #[command(flatten)]
    settings: Settings,
    /// Give the thread and its descendants this shell's environment, in place of the one it has
    #[arg(long)]
    refresh_env: bool,
}

impl Set {
    pub fn run(self, cx: &Context) -> Outcome {
        let mut change = self.settings.read()?;
        if let Some(list) = self.agent {
            let Agents { first, fallbacks } = Agents::parse(&list, change.model.take())?;
            (change.model_selection, change.fallbacks) = (Some(first), Some(fallbacks));
        }
        if self.refresh_env {
            change.path = Some(input::path().unwrap_or_default());
        }
        if change == UpdateThread::default() {
            bail!(
                Exit::Usage.because("nothing to set").hint("`rouse set --help` lists what can be")
            );
        }
        let (mut connection, thread) = self.target.find(cx)?;
        let change = Command::UpdateThread(UpdateThread { thread_id: thread.id, ..change }.into());
        let accepted = match self.refresh_env {
            true => connection.command_as_caller(change)?,
            false => connection.command(change)?,
        };
        if self.refresh_env && !connection.daemon().takes_env {
            out::warn("`environment.from_caller` is off in the config, so only PATH was taken");
        }
        cx.done(&accepted, &format!("Changed {}, from its next turn on.", thread.name))
    }
}
