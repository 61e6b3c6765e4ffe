//! The commands that act on the daemon as a whole.

mod acp;
mod api;
mod daemon;
mod demo;
mod doctor;
mod host;
mod models;
mod usage;
mod web;

use clap::Subcommand;

use crate::context::Context;
use crate::exit::Outcome;

#[derive(Debug, Subcommand)]
pub enum AdminCommand {
    /// Show what has been spent, and how near each agent is to its usage limits
    Usage(usage::Usage),
    /// List each agent's models, and their levels of effort
    Models(models::Models),
    /// Serve the web page, for a phone and for reviews, and print a link that pairs a browser
    Web(web::Web),
    /// List and test the machines on which agents run
    #[command(subcommand)]
    Host(host::Host),
    /// Be an ACP agent on the standard streams. An editor starts this
    Acp(acp::Acp),
    /// Start, stop, install or look after the daemon
    #[command(subcommand)]
    Daemon(daemon::Daemon),
    /// Check the daemon, its files and each agent, and say how to cure what is wrong
    Doctor,
    /// Watch a lead delegate and three jobs land, on scripted agents in a scratch home
    Demo {
        /// Serve a night's work on the web page instead, until Ctrl-C
        #[arg(long)]
        web: bool,
    },
    /// Call one method of the control interface, and print its result
    Api(api::Api),
}

impl AdminCommand {
    pub fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::Usage(args) => args.run(cx),
            Self::Models(args) => args.run(cx),
            Self::Web(args) => args.run(cx),
            Self::Host(args) => args.run(cx),
            Self::Acp(args) => args.run(cx),
            Self::Daemon(args) => args.run(cx),
            Self::Doctor => doctor::run(cx),
            Self::Demo { web } => demo::run(cx, web),
            Self::Api(args) => args.run(cx),
        }
    }
}
