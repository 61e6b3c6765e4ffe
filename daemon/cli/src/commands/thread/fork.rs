//! `rouse fork`.

use rouse_api::{Command, ForkThread, ModelSelection};

use super::changes::turn;
use super::target::Target;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::out;

#[derive(Debug, clap::Args)]
pub struct Fork {
    #[command(flatten)]
    target: Target,
    /// The last turn that the fork knows, by its number in `rouse log`. Defaults to the last that ended
    #[arg(long, value_name = "N")]
    turn: Option<u32>,
    /// The fork's provider, or PROVIDER:MODEL, in place of the original's
    #[arg(short, long)]
    agent: Option<String>,
    /// The fork's name, in place of one made from the original's
    #[arg(short, long)]
    name: Option<String>,
}

impl Fork {
    pub fn run(self, cx: &Context) -> Outcome {
        let (mut connection, thread) = self.target.find(cx)?;
        let run = self.turn.map(|n| turn(&mut connection, &thread, Some(n))).transpose()?;
        let accepted = connection.command(Command::Fork(ForkThread {
            thread_id: thread.id,
            run_id: run.map(|run| run.id),
            model_selection: self.agent.as_deref().map(ModelSelection::parse),
            name: self.name,
        }))?;
        match cx.json {
            true => out::json(&accepted)?,
            false => out::line(accepted.name.unwrap_or_default())?,
        }
        Ok(Exit::Done)
    }
}
