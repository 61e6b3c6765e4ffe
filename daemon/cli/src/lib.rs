//! The command line. It is a client like any other: all that it knows comes over the socket.
//!
//! Each command is a clap `Args` type with a `run(self, &Context) -> Outcome`, named in
//! [`ThreadCommand`] or [`AdminCommand`].

mod api;
mod approve;
mod ask;
mod changes;
pub mod connection;
mod control;
pub mod count;
mod daemon;
mod demo;
mod doctor;
pub mod exit;
pub mod follow;
pub mod input;
mod interrupt;
pub mod launch;
mod log;
pub mod ls;
pub mod manual;
mod new;
pub mod out;
pub mod page;
mod program;
pub mod queue;
pub mod request;
mod send;
mod set;
mod show;
pub mod table;
pub mod text;
pub mod time;
pub mod top;
pub mod transcript;
mod wait;
mod watch;

use clap::Subcommand;
use rouse_protocol::Thread;
use serde::Serialize;

pub use self::connection::Connection;
pub use self::exit::{Exit, Outcome};
use rouse_os::home::Home;

// The commands that act on threads. Clap would show a doc comment here as the program's own.
#[derive(Debug, Subcommand)]
pub enum ThreadCommand {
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
}

// The commands that act on the daemon as a whole.
#[derive(Debug, Subcommand)]
pub enum AdminCommand {
    /// Start, stop, install or look after the daemon
    #[command(subcommand)]
    Daemon(daemon::Daemon),
    /// Check the daemon, its files and each agent, and say how to cure what is wrong
    Doctor,
    /// Watch a lead delegate two tasks, on scripted agents in a scratch home
    Demo,
    /// Call one method of the control interface, and print its result
    Api(api::Api),
}

impl Default for ThreadCommand {
    fn default() -> Self {
        Self::Ls(ls::Ls::default())
    }
}

impl AdminCommand {
    pub fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::Daemon(verb) => verb.run(cx),
            Self::Doctor => doctor::run(cx),
            Self::Demo => demo::run(cx),
            Self::Api(verb) => verb.run(cx),
        }
    }
}

impl ThreadCommand {
    pub fn run(self, cx: &Context) -> Outcome {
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
            Self::Hold(targets) => targets.hold(cx),
            Self::Resume(targets) => targets.resume(cx),
            Self::Settle(targets) => targets.settle(cx),
            Self::Unsettle(targets) => targets.unsettle(cx),
            Self::Archive(targets) => targets.archive(cx),
            Self::Unarchive(targets) => targets.unarchive(cx),
            Self::Merge(target) => changes::merge(&target, cx),
            Self::Path(target) => changes::path(&target, cx),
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
    /// Says why a daemon would refuse the config. It takes the plugin host, which no client has.
    pub check_config: fn(&Home) -> anyhow::Result<()>,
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
