//! The command line. It is a client like any other: all that it knows comes over the socket.
//!
//! Each command is a clap `Args` type with a `run(self, &Context) -> Outcome`, named in [`Verb`].

pub mod connection;
pub mod exit;
mod launch;
pub mod ls;
pub mod out;
pub mod table;
pub mod text;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand, ValueHint};
use serde::Serialize;

pub use self::connection::Connection;
pub use self::exit::{Exit, Outcome};
use crate::home::Home;

/// Keeps coding agents working while you are away
#[derive(Debug, Parser)]
#[command(name = "rouse", version, max_term_width = 100)]
pub struct Cli {
    /// Act as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    #[arg(help_heading = "Global options")]
    directory: Option<PathBuf>,
    /// Print results as JSON, in the API's shapes
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(Debug, Subcommand)]
enum Verb {
    /// List the threads as trees (the default)
    #[command(visible_alias = "list")]
    Ls(ls::Ls),
    /// Run the daemon in the foreground
    Serve {
        /// Leave the terminal's session, as a daemon that a command started does
        #[arg(long, hide = true)]
        detach: bool,
    },
}

impl Verb {
    fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::Ls(verb) => verb.run(cx),
            Self::Serve { detach } => {
                if detach {
                    launch::detach()?;
                }
                anyhow::bail!("this build has no daemon")
            }
        }
    }
}

/// What every command is given. `-C` has already changed the working directory.
#[derive(Debug)]
pub struct Context {
    pub home: Home,
    pub json: bool,
}

impl Context {
    /// Connects, and starts the daemon if it isn't running.
    pub fn connect(&self) -> anyhow::Result<Connection> {
        Connection::open(&self.home)
    }

    /// Ends a command that changed something: with `result` under `--json`, else with a sentence.
    pub fn done(&self, result: &impl Serialize, sentence: &str) -> Outcome {
        if self.json {
            out::json(result)?;
        } else {
            out::note(text::clean(sentence));
        }
        Ok(Exit::Done)
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let json = cli.json;
    run(cli).unwrap_or_else(|error| exit::report(&error, json)).into()
}

fn run(cli: Cli) -> Outcome {
    // First, so that a relative ROUSE_HOME means the same with and without `-C`.
    let cx = Context { home: Home::from_env()?, json: cli.json };
    if let Some(dir) = &cli.directory {
        std::env::set_current_dir(dir).map_err(|error| {
            Exit::Refused
                .because(format!("can't enter the directory {}: {error}", dir.display()))
                .hint("give -C a directory that exists")
        })?;
    }
    cli.verb.unwrap_or(Verb::Ls(ls::Ls::default())).run(&cx)
}
