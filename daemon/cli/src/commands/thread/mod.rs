//! The commands that act on threads.

mod approve;
mod attach;
mod changes;
mod control;
mod fork;
mod log;
mod ls;
mod new;
pub mod options;
mod queue;
mod search;
mod send;
mod set;
mod show;
mod target;
pub mod wait;

use clap::Subcommand;

use self::target::Target;
use crate::context::Context;
use crate::exit::Outcome;

// Clap would show a doc comment here as the program's own description.
#[derive(Debug, Subcommand)]
pub enum ThreadCommand {
    /// Start a thread, wait for its whole tree, and print the answer
    Run(new::Run),
    /// Start a thread, and print its name
    New(new::New),
    /// Queue a message for a thread
    Send(send::Send),
    /// Wait until each thread's whole tree is idle, and print its last answer
    Wait(wait::Wait),
    /// List the threads as trees (the default)
    #[command(visible_alias = "list")]
    Ls(ls::Ls),
    /// Watch the threads live, and act on them
    Top(ls::Top),
    /// Show one thread, and why it is quiet
    Show(show::Show),
    /// Print a thread's transcript
    Log(log::Log),
    /// Find messages in all threads, archived ones too, newest first
    Search(search::Search),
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
    /// Repeat a thread's last turn, which failed
    Retry(control::Targets),
    /// Interrupt a thread and all its tasks, and hold its queue
    Stop(control::Stop),
    /// Change a thread, from its next turn on
    #[command(after_help = "An empty value, or a budget of 0, goes back to the default.")]
    Set(set::Set),
    /// Start a thread that knows another's conversation up to a turn, and print its name
    Fork(fork::Fork),
    /// Hold a thread, and open its session in the agent's own terminal interface
    Attach(attach::Attach),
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

impl Default for ThreadCommand {
    fn default() -> Self {
        Self::Ls(ls::Ls::default())
    }
}

impl ThreadCommand {
    pub fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::Run(args) => args.run(cx),
            Self::New(args) => args.run(cx),
            Self::Send(args) => args.run(cx),
            Self::Wait(args) => args.run(cx),
            Self::Ls(args) => args.run(cx),
            Self::Top(args) => args.run(cx),
            Self::Show(args) => args.run(cx),
            Self::Log(args) => args.run(cx),
            Self::Search(args) => args.run(cx),
            Self::Approve(args) => args.run(cx),
            Self::Decline(args) => args.run(cx),
            Self::Queue(args) => args.run(cx),
            Self::Stop(args) => args.run(cx),
            Self::Set(args) => args.run(cx),
            Self::Fork(args) => args.run(cx),
            Self::Attach(args) => args.run(cx),
            Self::Delete(args) => args.run(cx),
            Self::Diff(args) => args.run(cx),
            Self::Rollback(args) => args.run(cx),
            Self::Hold(targets) => targets.hold(cx),
            Self::Resume(targets) => targets.resume(cx),
            Self::Retry(targets) => targets.retry(cx),
            Self::Settle(targets) => targets.settle(cx),
            Self::Unsettle(targets) => targets.unsettle(cx),
            Self::Archive(targets) => targets.archive(cx),
            Self::Unarchive(targets) => targets.unarchive(cx),
            Self::Merge(target) => changes::merge(&target, cx),
            Self::Path(target) => changes::path(&target, cx),
        }
    }
}
