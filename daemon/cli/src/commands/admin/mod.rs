//! The commands that act on the daemon as a whole.

mod api;
mod daemon;
mod demo;
mod doctor;

use clap::Subcommand;

use crate::context::Context;
use crate::exit::Outcome;

#[derive(Debug, Subcommand)]
pub enum AdminCommand {
    /// Start, stop, install or look after the daemon
    #[command(subcommand)]
    Daemon(daemon::Daemon),
    /// Check the daemon, its files and each agent, and say how to cure what is wrong
    Doctor,
    /// Watch a lead delegate and three jobs land, on scripted agents in a scratch home
    Demo,
    /// Call one method of the control interface, and print its result
    Api(api::Api),
}

impl AdminCommand {
    pub fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::Daemon(args) => args.run(cx),
            Self::Doctor => doctor::run(cx),
            Self::Demo => demo::run(cx),
            Self::Api(args) => args.run(cx),
        }
    }
}
