//! What an actor needs from the process that runs it, and that process's handle on the actor.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rouse_api::method::ToolResult;
use rouse_api::{Failure, FailureClass};
use rouse_core::Limits;
use rouse_core::effect::{Instruction, Start};
use rouse_core::report::Report;
use rouse_link::{AttachedFile, Setup, Status};
use rouse_os::home::{Home, private_dir};
use rouse_wasm::Plugin;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tracing::Instrument;

use super::Actor;
use crate::host::BoxFuture;

/// A supervisor, or the daemon for a provider with no process.
pub trait Owner: Send + Sync + 'static {
    fn home(&self) -> &Home;

    /// The folder that a supervisor shares with its agent.
    fn supervisor_dir(&self) -> Option<PathBuf>;

    /// The limits in force now. Actors ask each time, so that a config reload applies to them.
    fn limits(&self) -> Limits;

    fn set_status(&self, status: Status);

    /// The future may be dropped at any point.
    fn prepare(self: Arc<Self>, start: Arc<Start>) -> BoxFuture<Result<Ready, Failure>>;

    fn handover(self: Arc<Self>, start: Arc<Start>) -> BoxFuture<Option<String>>;

    /// Resolves once the agent may go on, so that it can't outrun the disk. The beginning of a
    /// prompted turn is on disk by then.
    fn report(self: Arc<Self>, reports: Vec<Report>) -> BoxFuture<()>;

    fn call_tool(self: Arc<Self>, name: String, arguments: String) -> BoxFuture<ToolResult>;
}

/// A turn's setup, once its plugin is loaded and its attachments are written.
pub struct Ready {
    pub setup: Setup,
    pub plugin: Result<Arc<Plugin>, Failure>,
}

impl Ready {
    pub async fn new(
        home: &Home,
        start: &Start,
        mut setup: Setup,
        plugin: Result<Arc<Plugin>, Failure>,
    ) -> Result<Self, Failure> {
        if !setup.attachments.is_empty() {
            let (dir, files) = (home.attachments(&start.location.key), setup.attachments);
            let written = rouse_os::unblock(move || {
                files.into_iter().map(|file| write_out(&dir, file)).collect::<io::Result<_>>()
            });
            setup.attachments = written.await.map_err(|cause| {
                let message = format!("Can't write the attachments to Rouse's cache: {cause}.");
                Failure::new(FailureClass::Workspace, message)
            })?;
        }
        Ok(Self { setup, plugin })
    }
}

fn write_out(dir: &Path, file: AttachedFile) -> io::Result<AttachedFile> {
    let path = dir.join(&file.path);
    private_dir(path.parent().unwrap_or(dir))?;
    std::fs::write(&path, &file.content.0)?;
    Ok(AttachedFile { path: path.to_string_lossy().into(), ..file })
}

pub enum Message {
    Instruction(Instruction),
    /// The agent called one of Rouse's tools, which shows that it has its prompt.
    ToolCalled,
    /// Too many agents are idle, so this one is to end.
    Evict,
    /// The link is back after a pause, so output is not to wait for more.
    Flush,
    /// A supervisor takes over the pending turn. The agent ends, and that turn is not reported.
    Leave,
}

/// An actor's task, while it runs. The owner must be on the same thread, so that no message can
/// arrive between the actor's last look at its mailbox and its return.
#[derive(Default)]
pub struct ActorHandle(Option<(mpsc::UnboundedSender<Message>, JoinHandle<()>)>);

impl ActorHandle {
    /// Passes on `instruction`. A `Start` spawns an actor if there is none.
    pub fn instruct(&mut self, owner: &Arc<impl Owner>, instruction: Instruction) {
        let has_actor = self.0.as_ref().is_some_and(|(sender, _)| !sender.is_closed());
        if !has_actor && matches!(instruction, Instruction::Start(_)) {
            let (sender, mailbox) = mpsc::unbounded_channel();
            let task = tokio::spawn(Actor::new(owner.clone()).run(mailbox).in_current_span());
            self.0 = Some((sender, task));
        }
        self.send(Message::Instruction(instruction));
    }

    /// With no actor there is no agent, so the message is dropped.
    pub fn send(&self, message: Message) {
        if let Some((sender, _)) = &self.0 {
            let _ = sender.send(message);
        }
    }

    pub fn is_running(&self) -> bool {
        self.0.is_some()
    }

    /// Waits until the actor has no agent and no turn. This is cancel safe.
    pub async fn join(&mut self) {
        if let Some((_, task)) = &mut self.0 {
            let result = task.await;
            self.0 = None;
            if let Err(Ok(panic)) = result.map_err(|error| error.try_into_panic()) {
                std::panic::resume_unwind(panic);
            }
        }
    }

    /// Ends the agent, and waits until all that it started is gone.
    pub async fn end(&mut self) {
        self.send(Message::Instruction(Instruction::End));
        self.join().await;
    }
}
