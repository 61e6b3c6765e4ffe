//! The `rouse` program: the commands of `rouse-cli`, and those that need the daemon's own code.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand, ValueHint};
use rouse_cli::{
    AdminCommand, BacklogCommand, Context, Exit, Outcome, ThreadCommand, exit, manual,
};
use rouse_client::{launch, mcp};
use rouse_config::Config;
use rouse_os::env::StartedBy;
use rouse_os::home::Home;
use rouse_wasm::Plugins;

use crate::authoring;

/// Keeps coding agents working while you are away
#[derive(Debug, Parser)]
#[command(name = "rouse", version, max_term_width = 100)]
#[command(after_help = "Try `rouse demo`, then `rouse job add \"Fix the failing test\"`.")]
pub struct Cli {
    /// Act as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    #[arg(help_heading = "Global options")]
    directory: Option<PathBuf>,
    /// Print results as JSON, in the API's shapes
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Debug, Subcommand)]
enum Command {
    #[command(flatten)]
    Backlog(BacklogCommand),
    #[command(flatten)]
    Thread(Box<ThreadCommand>),
    /// Write, test and add plugins, and see what policies decide
    #[command(subcommand)]
    Plugin(authoring::Plugin),
    #[command(flatten)]
    Admin(AdminCommand),
    /// Print a shell's completion script
    Completions {
        /// The shell to complete for
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a directory
    #[command(hide = true)]
    Man { dir: PathBuf },
    /// Serve Rouse's tools to an agent. The daemon has each agent start this
    Mcp,
    /// Serve a daemon on another machine, over the standard streams
    #[command(name = rouse_hosts::SUBCOMMAND, hide = true)]
    ServeHost { daemon_id: String },
    /// Run the daemon in the foreground
    Serve {
        /// Leave the terminal's session, as a daemon that a command started does
        #[arg(long, hide = true)]
        detach: bool,
        /// Some other command needed the daemon, so its variables are not meant for every thread
        #[arg(long, hide = true)]
        on_demand: bool,
        /// The last daemon executed this one, and passed its lock as standard input
        #[arg(long, hide = true)]
        restarted: bool,
    },
}

impl Command {
    fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::Backlog(command) => command.run(cx),
            Self::Thread(command) => command.run(cx),
            Self::Plugin(command) => command.run(cx),
            Self::Admin(command) => command.run(cx),
            Self::Completions { shell } => manual::completions(Cli::command(), shell),
            Self::Man { dir } => manual::pages(Cli::command(), &dir),
            Self::Mcp => Ok(mcp::serve(&cx.home).map(|()| Exit::Done)?),
            Self::ServeHost { daemon_id } => {
                crate::serve_host::run(&daemon_id).map(|()| Exit::Done)
            }
            Self::Serve { detach, on_demand, restarted } => {
                if detach {
                    launch::detach()?;
                }
                let started_by = if on_demand { StartedBy::Demand } else { StartedBy::Request };
                crate::serve::serve(cx.home.clone(), started_by, restarted).map(|()| Exit::Done)
            }
        }
    }
}

pub fn main() -> ExitCode {
    std::sync::LazyLock::force(&rouse_os::process::INSTALLED_AT);
    let cli = Cli::parse();
    let json = cli.json;
    run(cli).unwrap_or_else(|error| exit::report(&error, json)).into()
}

fn run(cli: Cli) -> Outcome {
    // First, so that a relative ROUSE_HOME means the same with and without `-C`.
    let cx = Context {
        home: Home::from_env()?,
        json: cli.json,
        check_config,
        has_web_config,
        repair: crate::repair::run,
    };
    if let Some(dir) = &cli.directory {
        std::env::set_current_dir(dir).map_err(|error| {
            Exit::Refused
                .because(format!("can't enter the directory {}: {error}", dir.display()))
                .hint("give -C a directory that exists")
        })?;
    }
    cli.command.unwrap_or(Command::Thread(Box::default())).run(&cx)
}

fn check_config(home: &Home) -> anyhow::Result<()> {
    Plugins::check_config(home).map_err(anyhow::Error::msg)
}

fn has_web_config(home: &Home) -> bool {
    Config::read(&home.config_file()).is_ok_and(|config| config.web.listen.is_some())
}
