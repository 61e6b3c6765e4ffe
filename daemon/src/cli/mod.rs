//! The command line. It is a client like any other: all that it knows comes over the socket.
//!
//! Each command is a clap `Args` type with a `run(self, &Context) -> Outcome`, named in [`Verb`].

mod api;
mod approve;
mod ask;
mod changes;
pub mod connection;
mod control;
mod count;
mod daemon;
mod demo;
mod doctor;
pub mod exit;
pub mod follow;
pub mod input;
mod interrupt;
mod launch;
mod log;
pub mod ls;
mod manual;
mod new;
pub mod out;
pub mod page;
mod plugin;
mod program;
pub mod queue;
pub mod request;
mod send;
mod set;
mod show;
pub mod table;
pub mod text;
pub mod time;
mod top;
pub mod transcript;
mod wait;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand, ValueHint};
use rouse_protocol::Thread;
use serde::Serialize;

pub use self::connection::Connection;
pub use self::exit::{Exit, Outcome};
use crate::home::Home;

/// Keeps coding agents working while you are away
#[derive(Debug, Parser)]
#[command(name = "rouse", version, max_term_width = 100)]
#[command(after_help = "Try `rouse demo`, then `rouse run \"Fix the failing test\"`.")]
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
    /// Start a thread, wait for its whole tree, and print the answer
    Run(new::Run),
    /// Start a thread, and print its name
    New(new::New),
    /// Queue a message for a thread
    Send(send::Send),
    /// Wait until a thread's whole tree is idle, and print the last answer
    Wait(wait::Wait),
    /// List the threads as trees (the default)
    #[command(visible_alias = "list")]
    Ls(ls::Ls),
    /// Watch the threads live, and act on them
    Top(top::Top),
    /// Show one thread, and why it is quiet
    Show(show::Show),
    /// Print a thread's transcript
    Log(log::Log),
    /// Allow what an agent asks for, or answer its question
    Approve(approve::Approve),
    /// Refuse what an agent asks for
    Decline(approve::Decline),
    /// List a thread's queue in delivery order, or change it
    Queue(queue::Queue),
    /// Let nothing more start in a thread. A live turn goes on
    Hold(control::Targets),
    /// Lift a thread's holds, and grant a spent budget again
    Resume(control::Targets),
    /// Interrupt a thread and all its tasks, and hold its queue
    Stop(control::Stop),
    /// Change a thread, from its next turn on
    #[command(after_help = "An empty value, or a budget of 0, goes back to the default.")]
    Set(set::Set),
    /// Mark a thread's work as done, so that late results don't wake it
    Settle(control::Targets),
    /// Mark a settled thread as active again
    Unsettle(control::Targets),
    /// Stop a tree and put it away. A worktree's work is kept on its branch
    Archive(control::Targets),
    /// Let an archived tree take messages again
    Unarchive(control::Targets),
    /// Archive a tree, and erase its records
    Delete(control::Delete),
    /// Print what a thread changed in its files
    Diff(changes::Diff),
    /// Apply a worktree thread's changes to the directory that it came from, uncommitted
    Merge(Target),
    /// Reverse what a thread's last turns changed in its files
    Rollback(changes::Rollback),
    /// Print the directory that a thread works in
    Path(Target),
    /// Write, test and add plugins, and see what policies decide
    #[command(subcommand)]
    Plugin(plugin::Plugin),
    /// Start, stop, install or look after the daemon
    #[command(subcommand)]
    Daemon(daemon::Daemon),
    /// Check the daemon, its files and each agent, and say how to cure what is wrong
    Doctor,
    /// Watch a lead delegate two tasks, on scripted agents in a scratch home
    Demo,
    /// Call one method of the control interface, and print its result
    Api(api::Api),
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
            Self::Run(verb) => verb.run(cx),
            Self::New(verb) => verb.run(cx),
            Self::Send(verb) => verb.run(cx),
            Self::Wait(verb) => verb.run(cx),
            Self::Ls(verb) => verb.run(cx),
            Self::Top(verb) => verb.run(cx),
            Self::Show(verb) => verb.run(cx),
            Self::Log(verb) => verb.run(cx),
            Self::Approve(verb) => verb.run(cx),
            Self::Decline(verb) => verb.run(cx),
            Self::Queue(verb) => verb.run(cx),
            Self::Stop(verb) => verb.run(cx),
            Self::Set(verb) => verb.run(cx),
            Self::Delete(verb) => verb.run(cx),
            Self::Diff(verb) => verb.run(cx),
            Self::Rollback(verb) => verb.run(cx),
            Self::Plugin(verb) => verb.run(cx),
            Self::Daemon(verb) => verb.run(cx),
            Self::Api(verb) => verb.run(cx),
            Self::Hold(targets) => targets.hold(cx),
            Self::Resume(targets) => targets.resume(cx),
            Self::Settle(targets) => targets.settle(cx),
            Self::Unsettle(targets) => targets.unsettle(cx),
            Self::Archive(targets) => targets.archive(cx),
            Self::Unarchive(targets) => targets.unarchive(cx),
            Self::Merge(target) => changes::merge(&target, cx),
            Self::Path(target) => changes::path(&target, cx),
            Self::Doctor => doctor::run(cx),
            Self::Demo => demo::run(cx),
            Self::Completions { shell } => manual::completions(shell),
            Self::Man { dir } => manual::pages(&dir),
            Self::Mcp => crate::mcp::serve().map(|()| Exit::Done),
            Self::Serve { detach } => {
                if detach {
                    launch::detach()?;
                }
                crate::daemon::serve(cx.home.clone()).map(|()| Exit::Done)
            }
        }
    }
}

#[derive(Debug, clap::Args)]
pub struct Target {
    /// A thread's id or name, or the start of one
    thread: String,
}

impl Target {
    fn find(&self, cx: &Context) -> anyhow::Result<(Connection, Thread)> {
        let mut connection = cx.connect()?;
        let thread = connection.thread(&self.thread)?;
        Ok((connection, thread))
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
