//! Everything that can change the core, as data that can be listed, traced and replayed.
//!
//! To add an input, add an entry to the table below and write the `Step` method that it names.

use rouse_api::method::UpdateSettings as SettingsUpdate;
use rouse_api::{Accepted, Refusal, Task};

use crate::config::CoreConfig;
use crate::decide::command::ResolvedCommand;
use crate::decide::prune::Sweep;
pub use crate::decide::run::link::SupervisorEnd;
pub use crate::decide::run::tool_approval::ToolRuling;
use crate::effect::{
    CandidateOutcome, CheckOutcome, Conflicts, LandOutcome, Obstacle, Operation, ScheduleOutcome,
    Start,
};
use crate::ids::ThreadNo;
use crate::model::{Location, Placement, Supervisor};
use crate::policy::ToolCall;
use crate::report::{Report, ReportBatch};
use crate::rows::Batch;
use crate::step::{Core, Env, Step};

/// An input whose output type is known at compile time: each struct of this module, and [`Input`].
pub trait TypedInput: Into<Input> {
    type Output;

    /// Unwraps the output that this input produced.
    ///
    /// # Panics
    /// If `output` came from another kind of input.
    fn output(output: Output) -> Self::Output;
}

impl TypedInput for Input {
    type Output = Output;

    fn output(output: Output) -> Output {
        output
    }
}

impl Core {
    /// Decides one input with all its consequences, and adds them to `batch`.
    pub fn apply<I: TypedInput>(&mut self, env: Env, batch: &mut Batch, input: I) -> I::Output {
        I::output(self.step(env, batch, |step| input.into().dispatch(step)))
    }
}

/// Each entry makes a struct, a variant of `Input` and one of `Output`. The method after `=>` is
/// called on `Step` with the fields, in order.
macro_rules! inputs {
    ($(
        $(#[$doc:meta])*
        $name:ident $({ $($field:ident: $type:ty),* })? -> $output:ty => $method:ident;
    )*) => {
        /// Any input. Its `Debug` form shows users' text, so logs use [`Input::name`].
        #[derive(Debug, Clone)]
        #[allow(clippy::large_enum_variant, reason = "the largest is also the most frequent")]
        pub enum Input {
            $($name($name),)*
        }

        /// The result of the [`Input`] variant of the same name.
        #[derive(Debug, Clone)]
        #[allow(clippy::large_enum_variant, reason = "each is moved once, to whoever waits for it")]
        pub enum Output {
            $($name($output),)*
        }

        impl Input {
            /// The variant's name.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$name(_) => stringify!($name),)*
                }
            }

            fn dispatch(self, step: &mut Step) -> Output {
                match self {
                    $(Self::$name($name { $($($field),*)? }) => {
                        Output::$name(step.$method($($($field),*)?))
                    })*
                }
            }
        }

        $(
            inputs!(@struct $(#[$doc])* $name $({ $($field: $type),* })?);

            impl From<$name> for Input {
                fn from(input: $name) -> Self {
                    Self::$name(input)
                }
            }

            impl TypedInput for $name {
                type Output = $output;

                fn output(output: Output) -> $output {
                    match output {
                        Output::$name(output) => output,
                        _ => panic!("this is not the output of {}", stringify!($name)),
                    }
                }
            }
        )*
    };
    (@struct $(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone)]
        pub struct $name;
    };
    (@struct $(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone)]
        pub struct $name {
            $(pub $field: $type,)*
        }
    };
}

inputs! {
    /// Resumes the open work. It must be the first input after [`Core::load`].
    Recover -> () => recover;
    /// Fires the timers that are due. See [`Core::next_timer`].
    Tick -> () => tick;
    /// The wall clock has been set back since the last input.
    ClockSetBack { by_ms: u64 } -> () => clock_set_back;
    /// Changes nothing. Once it is committed, so is every earlier input.
    Barrier -> () => barrier;
    /// The config or a policy has changed, so policies are asked again about waiting results.
    Reconfigure { config: CoreConfig } -> () => reconfigure;
    /// No more runs start, but for the one child that a running parent is owed.
    Drain -> () => drain;
    /// Does a bounded part of a prune, and returns the sweep to go on with.
    Prune { sweep: Sweep } -> Sweep => prune;
    /// Removes a bounded part of deleted threads' history, and returns whether any is left.
    Purge -> bool => purge;

    /// A command from a person, or from an agent's tool call.
    Command { command: ResolvedCommand } -> Result<Accepted, Refusal> => command;
    /// Enables or disables providers.
    UpdateSettings { update: SettingsUpdate } -> Result<Accepted, Refusal> => update_settings;

    /// What a thread's agent has done, oldest first.
    Reports { thread: ThreadNo, reports: Vec<Report> } -> () => reports;
    /// A supervisor is ready to take `start`. Returns whether it is wanted, and then every
    /// instruction for the thread is numbered, beginning with that one.
    SupervisorStarted { supervisor: Supervisor, start: Box<Start> } -> bool => supervisor_started;
    /// Reports from the supervisor `id`. Only the next batch of the thread's own one is applied.
    SupervisorReported { thread: ThreadNo, id: String, batch: ReportBatch }
        -> () => supervisor_reported;
    /// Nothing more will be taken from the supervisor `id`.
    SupervisorEnded { thread: ThreadNo, id: String, cause: SupervisorEnd }
        -> () => supervisor_ended;
    /// The agent of `reader` reads a task. When the parent reads a result in a live turn of the
    /// run `during` (of any run, if that is none), the result is acknowledged.
    ReadTask { reader: ThreadNo, task_id: String, during: Option<u32> }
        -> Result<Task, Refusal> => read_task;
    /// A tool call no longer waits for `task`, so a wake will bring its result.
    StopWaiting { thread: ThreadNo, task: u32 } -> () => stop_waiting;
    /// Asks the approval policies about an agent's call of one of Rouse's tools. A call with the
    /// `key` of one that asked a person gets the same request.
    RuleOnTool { thread: ThreadNo, call: ToolCall, key: Option<String> }
        -> ToolRuling => rule_on_tool;
    /// The agent no longer waits for a person to approve its tool call.
    AbandonTool { thread: ThreadNo, run: u32, item: u32 } -> () => abandon_tool;
    /// Adds a line to the transcript of the thread's latest run.
    Notice { thread: ThreadNo, text: String } -> () => notice;

    /// Answers [`JobEffect::MakeCandidate`](crate::effect::JobEffect::MakeCandidate).
    CandidateMade { operation: Operation, result: Result<CandidateOutcome, Obstacle> }
        -> () => candidate_made;
    /// A check has ended. An obstacle, such as a missing program, is not the agent's to fix.
    Checked { operation: Operation, result: Result<CheckOutcome, Obstacle> } -> () => checked;
    /// The target has been merged into a job's worktree.
    TargetMerged { operation: Operation, result: Result<Conflicts, Obstacle> }
        -> () => target_merged;
    /// A landing has ended. With an obstacle, the target has not moved.
    Landed { operation: Operation, result: Result<LandOutcome, Obstacle> } -> () => landed;
    /// The project's `publish` command has ended.
    Published { operation: Operation, result: Result<(), Obstacle> } -> () => published;
    /// The agent of a reviewer's thread gives its verdict.
    Review { thread: ThreadNo, approved: bool, comments: String }
        -> Result<(), Refusal> => review;
    /// The commands of a schedule's firing have ended.
    ScheduleRan { no: u32, result: Result<ScheduleOutcome, Obstacle> }
        -> () => schedule_ran;

    /// The checkpoint after `run` has been taken, or `notice` says why not.
    Checkpointed { thread: ThreadNo, run: u32, notice: Option<String> } -> () => checkpointed;
    /// The same for a thread on a host. An error says why its files could not come back.
    FilesReturned {
        thread: ThreadNo, run: u32, placement: Placement, result: Result<Option<String>, String>
    } -> () => files_returned;
    /// Records the directory that a thread has on its host.
    SetHostCwd { thread: ThreadNo, placement: Placement, cwd: String } -> () => set_host_cwd;
    /// Says why a host can't be reached or, with no `why`, that it no longer counts as away. A host
    /// with a link for each worktree names that copy.
    HostAway { host: String, worktree: Option<String>, why: Option<String> } -> () => host_away;
    /// Gives up a worktree's copy on a host, with the attempts that work in it.
    HostLost { placement: Placement, reason: String } -> () => host_lost;
    /// A cleanup has ended. Each of `notices` says why a thread's worktree had to stay.
    CleanedUp { id: u64, notices: Vec<(ThreadNo, String)> } -> () => cleaned_up;
    /// The person who held `lock_file` has left the thread's session.
    Detached { thread: ThreadNo, lock_file: String } -> () => detached;
    /// Records the branch that a thread's worktree was given.
    SetBranch { thread: ThreadNo, branch: String } -> () => set_branch;
    /// Records how a thread's next turn is confined.
    SetSandbox { thread: ThreadNo, sandbox: crate::model::Sandbox } -> () => set_sandbox;
    /// Keeps the thread from starting a run until [`UnlockFiles`], for a merge or a rollback.
    LockFiles { thread_id: String } -> Result<Location, Refusal> => lock_files;
    /// Releases the lock that [`LockFiles`] took.
    UnlockFiles { thread: ThreadNo } -> () => unlock_files;
}
