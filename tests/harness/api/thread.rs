//! Handles on threads, runs and tasks. They hold only ids: each read asks the daemon.

use std::fmt;
use std::path::PathBuf;

use rouse_api::method::{ExplainThread, Explanation, GetThreadProjection, Projection};
use rouse_api::{
    self as wire, Accepted, Command, Decision, Delegate, DeliveryState, DispatchMessage,
    DispatchMode, DispatchType, HoldReason, NodeKind, Refusal, RequestStatus, Role, RuntimeRequest,
    Status, ThreadState, UpdateThread,
};

use crate::harness::{AgentRequest, Rouse, Turn, Verdict, until, until_eq, until_some};

#[derive(Clone)]
pub struct Thread<'a> {
    pub rouse: &'a Rouse,
    pub id: String,
}

/// Commands that take nothing but the thread, and must be accepted.
macro_rules! thread_commands {
    ($($method:ident => $command:ident,)*) => {$(
        #[track_caller]
        pub fn $method(&self) -> Accepted {
            self.rouse.command(Command::$command { thread_id: self.id() })
        }
    )*};
}

impl<'a> Thread<'a> {
    thread_commands! {
        hold => Hold,
        resume => Resume,
        stop => Stop,
        settle => Settle,
        unsettle => Unsettle,
        archive => Archive,
        unarchive => Unarchive,
        delete => Delete,
    }

    /// A copy of the id, for a command's field.
    pub fn id(&self) -> String {
        self.id.clone()
    }

    #[track_caller]
    pub fn view(&self) -> Projection {
        let whole = GetThreadProjection {
            thread_id: self.id(),
            limit: Some(1000),
            cursor: None,
            max_queued_bytes: None,
        };
        self.rouse.call(&whole)
    }

    #[track_caller]
    pub fn explain(&self) -> Explanation {
        self.rouse.call(&ExplainThread { thread_id: self.id() })
    }

    pub fn cwd(&self) -> PathBuf {
        self.view().thread.cwd.into()
    }

    pub fn held_for(&self) -> Option<HoldReason> {
        self.view().thread.hold.map(|hold| hold.reason)
    }

    pub fn run(&self, id: impl Into<String>) -> Run<'a> {
        Run { thread: self.clone(), id: id.into() }
    }

    pub fn task(&self, id: impl Into<String>) -> Task<'a> {
        Task { parent: self.clone(), id: id.into() }
    }

    /// Oldest first.
    pub fn runs(&self) -> Vec<Run<'a>> {
        self.view().runs.into_iter().map(|run| self.run(run.id)).collect()
    }

    /// The status of each run, oldest first.
    pub fn statuses(&self) -> Vec<Status> {
        self.view().runs.iter().map(|run| run.status).collect()
    }

    /// In delivery order.
    pub fn queue(&self) -> Vec<Run<'a>> {
        self.view().delivery_order.into_iter().map(|id| self.run(id)).collect()
    }

    #[track_caller]
    pub fn update(&self, adjust: impl FnOnce(&mut UpdateThread)) -> Result<Accepted, Refusal> {
        let mut update = UpdateThread { thread_id: self.id(), ..UpdateThread::default() };
        adjust(&mut update);
        self.rouse.try_command(Command::UpdateThread(update.into()))
    }

    /// The command that would send `text`.
    pub fn message(&self, text: &str, mode: DispatchType) -> Command {
        Command::Dispatch(DispatchMessage {
            thread_id: self.id(),
            text: text.into(),
            dispatch_mode: Some(DispatchMode { r#type: mode }),
            ..DispatchMessage::default()
        })
    }

    #[track_caller]
    pub fn dispatch(&self, text: &str, mode: DispatchType) -> Accepted {
        self.rouse.command(self.message(text, mode))
    }

    #[track_caller]
    pub fn send(&self, text: &str) -> Run<'a> {
        self.run(self.dispatch(text, DispatchType::QueueAfterActive).run_id.expect("a run id"))
    }

    /// Sends a message that can start at once, and waits until the fake agent has it.
    #[track_caller]
    pub fn begin(&self, text: &str) -> (Run<'a>, Turn) {
        let run = self.send(text);
        let turn = self.rouse.agents.turn(text);
        run.await_status(Status::Running);
        (run, turn)
    }

    /// Delegates "work on TITLE", and waits until the child's fake agent has it.
    #[track_caller]
    pub fn delegate(&self, title: &str) -> (Task<'a>, Turn) {
        self.delegate_with(title, |_| {})
    }

    #[track_caller]
    pub fn delegate_with(
        &self,
        title: &str,
        adjust: impl FnOnce(&mut Delegate),
    ) -> (Task<'a>, Turn) {
        let task = self.try_delegate(title, adjust).expect("a new task");
        let first_run = task.child().runs().remove(0);
        let turn = self.rouse.agents.turn(&first_run.prompt().text);
        first_run.await_status(Status::Running);
        (task, turn)
    }

    /// Delegates, and waits for nothing.
    #[track_caller]
    pub fn try_delegate(
        &self,
        title: &str,
        adjust: impl FnOnce(&mut Delegate),
    ) -> Result<Task<'a>, Refusal> {
        let mut request = Delegate {
            parent_thread_id: self.id(),
            task: format!("work on {title}"),
            title: Some(title.into()),
            ..Delegate::default()
        };
        adjust(&mut request);
        let made = self.rouse.try_command(Command::Delegate(request))?;
        Ok(self.task(made.task_id.expect("a task id")))
    }

    #[track_caller]
    pub fn await_state(&self, state: ThreadState) {
        until_eq("the thread", state, || self.explain().state);
    }

    /// Waits until nothing is active, queued, unfinished or owed, so that nothing more can start.
    #[track_caller]
    pub fn await_idle(&self) {
        self.await_state(ThreadState::Idle);
    }

    /// Waits for a request that needs a person.
    #[track_caller]
    pub fn await_request(&self) -> RuntimeRequest {
        until_some("a pending request", || {
            self.view().runtime_requests.into_iter().find(|r| r.status == RequestStatus::Pending)
        })
    }

    #[track_caller]
    pub fn respond(&self, request_id: &str, decision: Decision) -> Result<Accepted, Refusal> {
        let (thread_id, request_id) = (self.id(), request_id.into());
        self.rouse.try_command(Command::Respond { thread_id, request_id, decision, answers: None })
    }

    /// Waits for a request, and answers it as the user.
    #[track_caller]
    pub fn decide(&self, decision: Decision) {
        self.respond(&self.await_request().id, decision).expect("the answer to be accepted");
    }

    /// What the policy and the mode make of a request. One that is left to a person is declined.
    #[track_caller]
    pub fn verdict(&self, ask: AgentRequest) -> Verdict {
        let pending = || self.explain().state == ThreadState::WaitingForApproval;
        until("a verdict", || ask.is_answered() || pending());
        if ask.is_answered() {
            return ask.verdict();
        }
        self.decide(Decision::Decline);
        assert_eq!(ask.verdict(), Verdict::Denied);
        Verdict::Asked
    }
}

#[derive(Clone)]
pub struct Run<'a> {
    pub thread: Thread<'a>,
    pub id: String,
}

impl Run<'_> {
    #[track_caller]
    pub fn get(&self) -> wire::Run {
        let mut runs = self.thread.view().runs.into_iter();
        runs.find(|run| run.id == self.id).expect("the run in its thread's projection")
    }

    #[track_caller]
    pub fn status(&self) -> Status {
        self.get().status
    }

    /// Fails at once if the run ends in another way.
    #[track_caller]
    pub fn await_status(&self, status: Status) -> wire::Run {
        let run = until_some(&format!("{self:?} to be {status}"), || {
            Some(self.get()).filter(|run| run.status == status || run.status.is_finished())
        });
        assert_eq!(run.status, status, "{run:#?}");
        run
    }

    #[track_caller]
    pub fn await_failure(&self) -> wire::Failure {
        self.await_status(Status::Failed).failure.expect("a failed run to say why")
    }

    /// Waits for the run to complete, and returns what the agent said.
    #[track_caller]
    pub fn await_answer(&self) -> String {
        self.await_status(Status::Completed);
        self.answer()
    }

    /// The message that the run delivers.
    #[track_caller]
    pub fn prompt(&self) -> wire::Message {
        let id = self.get().user_message_id;
        self.thread.view().messages.into_iter().find(|m| m.id == id).expect("the run's message")
    }

    /// All that the agent has said so far.
    pub fn answer(&self) -> String {
        let messages = self.thread.view().messages.into_iter();
        let answers = messages.filter(|m| m.run_id == self.id && m.role == Role::Assistant);
        answers.map(|message| message.text).collect()
    }

    pub fn attempts(&self) -> Vec<wire::Attempt> {
        self.thread.view().attempts.into_iter().filter(|a| a.run_id == self.id).collect()
    }

    pub fn nodes(&self, kind: NodeKind) -> Vec<wire::Node> {
        let nodes = self.thread.view().nodes.into_iter();
        nodes.filter(|node| node.run_id == self.id && node.kind == kind).collect()
    }

    pub fn notices(&self) -> Vec<String> {
        self.nodes(NodeKind::Notice).into_iter().filter_map(|node| node.text).collect()
    }

    /// The tasks that this run spawned.
    #[track_caller]
    pub fn cohort(&self) -> wire::Cohort {
        self.get().delegated_completion.expect("the run to have spawned a task")
    }

    #[track_caller]
    pub fn cancel(&self) -> Result<Accepted, Refusal> {
        self.command(|thread_id, run_id| Command::CancelQueued { thread_id, run_id })
    }

    #[track_caller]
    pub fn edit(&self, text: &str) -> Result<Accepted, Refusal> {
        let text = text.into();
        self.command(|thread_id, run_id| Command::EditQueued { thread_id, run_id, text })
    }

    /// `None` moves it to the end.
    #[track_caller]
    pub fn move_before(&self, other: Option<&Run>) -> Result<Accepted, Refusal> {
        let before_run_id = other.map(|run| run.id.clone());
        self.command(|thread_id, run_id| Command::Reorder { thread_id, run_id, before_run_id })
    }

    #[track_caller]
    pub fn promote(&self) -> Result<Accepted, Refusal> {
        self.command(|thread_id, queued_run_id| Command::PromoteToSteer {
            thread_id,
            queued_run_id,
            target_run_id: None,
        })
    }

    #[track_caller]
    pub fn interrupt(&self) -> Result<Accepted, Refusal> {
        self.command(|thread_id, run_id| Command::Interrupt { thread_id, run_id })
    }

    #[track_caller]
    fn command(&self, make: impl FnOnce(String, String) -> Command) -> Result<Accepted, Refusal> {
        self.thread.rouse.try_command(make(self.thread.id(), self.id.clone()))
    }
}

impl PartialEq for Run<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

/// So that a queue can be compared with `[&first, &second]`.
impl PartialEq<&Self> for Run<'_> {
    fn eq(&self, other: &&Self) -> bool {
        self == *other
    }
}

#[derive(Clone)]
pub struct Task<'a> {
    pub parent: Thread<'a>,
    pub id: String,
}

impl<'a> Task<'a> {
    #[track_caller]
    pub fn get(&self) -> wire::Task {
        let mut tasks = self.parent.view().tasks.into_iter();
        tasks.find(|task| task.id == self.id).expect("the task in its parent's projection")
    }

    #[track_caller]
    pub fn child(&self) -> Thread<'a> {
        Thread { rouse: self.parent.rouse, id: self.get().child_thread_id }
    }

    #[track_caller]
    pub fn delivery(&self) -> Option<DeliveryState> {
        self.get().completion_delivery.map(|delivery| delivery.state)
    }

    #[track_caller]
    pub fn await_delivery(&self, state: DeliveryState) {
        until_eq(&format!("the result of {self:?}"), Some(state), || self.delivery());
    }

    /// Waits until the parent's fake agent is prompted with this task's result.
    #[track_caller]
    pub fn wake(&self) -> Turn {
        self.parent.rouse.agents.turn(&format!("Delegated task {} ", self.id))
    }

    #[track_caller]
    pub fn cancel(&self) -> Result<Accepted, Refusal> {
        let (parent_thread_id, task_id) = (self.parent.id(), self.id.clone());
        self.parent.rouse.try_command(Command::CancelTask { parent_thread_id, task_id })
    }
}

macro_rules! debug_as_id {
    ($($handle:ident),*) => {$(
        impl fmt::Debug for $handle<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({})", stringify!($handle), self.id)
            }
        }
    )*};
}

debug_as_id!(Thread, Run, Task);
