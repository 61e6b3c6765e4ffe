//! Applies each command at most once, and routes it to its handler.

use rouse_api::{Accepted, Command, Refusal, RefusalCode};

use super::{Result, check_id};
use crate::model::{PastTurn, Receipt};
use crate::rows::key::{self, Owned};
use crate::{Step, Tables, ThreadNo};

/// A command, with what the daemon has looked up for it.
#[derive(Debug, Clone)]
pub struct ResolvedCommand {
    pub command: Command,
    pub key: Option<IdempotencyKey>,
    /// The thread whose agent sent it in a tool call. None if a person sent it.
    pub agent: Option<ThreadNo>,
    /// An error here refuses only a new command. A repeat still gets its first result.
    pub resolved: Result<Resolved>,
}

/// Identifies a command, so that a repeat can be told from a new one.
#[derive(Debug, Clone)]
pub struct IdempotencyKey {
    pub id: String,
    pub digest: String,
}

/// What the core can't look up itself. Paths are absolute, with links resolved.
#[derive(Debug, Clone, Default)]
pub struct Resolved {
    /// The directory of a new root thread.
    pub cwd: String,
    /// The repository that contains the new thread's directory.
    pub repository: Option<Repository>,
    /// The commit that a root's worktree starts from.
    pub base: Option<String>,
    /// The branch that new jobs land on.
    pub target: Option<String>,
    /// The hosts of the new thread's project.
    pub hosts: Vec<String>,
    /// The folder for worktrees.
    pub worktrees: String,
    /// The files that a merge or a rollback has changed.
    pub files: Vec<String>,
    /// What the user should know about that change.
    pub notes: Vec<String>,
    /// For how long a tool call waits for the task that it delegates.
    pub wait_ms: Option<u64>,
    /// The id of the caller's environment. Its file is removed unless the command retains it.
    pub env: Option<String>,
    /// The files that a message is sent with.
    pub attachments: Vec<NewAttachment>,
    /// The last run that a fork knows.
    pub fork_run: Option<u32>,
    /// The turns that a fork inherits.
    pub past: Vec<PastTurn>,
    /// The tree of files that a fork's worktree starts with, over its base.
    pub fork_files: Option<String>,
}

#[derive(Debug, Clone)]
pub struct NewAttachment {
    pub name: String,
    pub media_type: String,
    pub content: Vec<u8>,
}

#[derive(Debug, Clone)]
pub struct Repository {
    pub top: String,
    /// The main working tree.
    pub project: String,
}

impl IdempotencyKey {
    /// The first result, if this is a repeat.
    pub fn lookup(&self, tables: Tables) -> Result<Option<Accepted>> {
        match tables.receipt(&self.id) {
            Some(receipt) if receipt.digest != self.digest => {
                let message = "That command id has been used for a different command.";
                Err(Refusal::new(RefusalCode::CommandIdConflict, message)
                    .hint("give each new command an id of its own"))
            }
            receipt => Ok(receipt.map(|receipt| receipt.result)),
        }
    }
}

impl Step<'_> {
    pub(crate) fn command(&mut self, request: ResolvedCommand) -> Result<Accepted> {
        let ResolvedCommand { command, key, agent, resolved } = request;
        if let Some(key) = &key {
            if agent.is_none() {
                check_id("command id", &Some(key.id.clone()))?;
            }
            if let Some(first) = key.lookup(self.tables())? {
                return Ok(first);
            }
        }
        let mut result = match command {
            Command::CreateThread(create) => self.create_thread(*create, resolved?)?,
            command if thread_id_of(&command).is_none() => self.job_command(command, resolved?)?,
            command => {
                let no = self.tables().thread_no(thread_id_of(&command).unwrap_or_default())?;
                if disturbs_a_landing(&command) {
                    self.check_not_landing(no)?;
                }
                // A fork leaves its original as it is.
                let attends = agent.is_none() && !matches!(command, Command::Fork(_));
                let result = self.route(no, command, agent.is_some(), resolved?)?;
                if attends && self.exists(no) {
                    self.reset_unattended_wakes(no);
                }
                result
            }
        };
        self.finish();
        result.sequence = self.core.sequence;
        if let Some(IdempotencyKey { id, digest }) = key {
            let receipt = Receipt::new(digest, self.env.now, result.clone());
            let (time, at) = (key::receipt_time(&id), self.env.now.to_be_bytes());
            self.batch.put(key::receipt(&time, &at), &receipt);
            self.batch.put_bytes(time, at.into());
        }
        Ok(result)
    }

    fn route(
        &mut self,
        no: ThreadNo,
        command: Command,
        by_agent: bool,
        resolved: Resolved,
    ) -> Result<Accepted> {
        match command {
            Command::Dispatch(message) => {
                return self.dispatch(no, message, resolved.attachments, by_agent);
            }
            Command::Fork(fork) => return self.fork(no, fork, resolved),
            Command::Attach { lock_file, interrupt, .. } => {
                self.attach(no, lock_file, interrupt == Some(true))?;
            }
            Command::PromoteToSteer { queued_run_id, target_run_id, .. } => {
                return self.promote(no, &queued_run_id, target_run_id.as_deref());
            }
            Command::Retry { .. } => return self.retry(no),
            Command::Delegate(delegate) => return self.delegate(no, delegate, resolved),
            Command::Merge { .. } => {
                return Ok(self.files_changed(no, None, resolved.files, resolved.notes));
            }
            Command::Rollback { run_id, .. } => {
                let run = self.run_no(no, &run_id)?;
                return Ok(self.files_changed(no, Some(run), resolved.files, resolved.notes));
            }
            Command::UpdateThread(update) => self.update_thread(no, *update, resolved.env)?,
            Command::CancelQueued { run_id, .. } => self.cancel_queued(no, &run_id)?,
            Command::Reorder { run_id, before_run_id, .. } => {
                self.reorder(no, &run_id, before_run_id.as_deref())?;
            }
            Command::EditQueued { run_id, text, .. } => self.edit_queued(no, &run_id, &text)?,
            Command::Hold { .. } => self.thread_mut(no).held = true,
            Command::Resume { .. } => self.resume(no),
            Command::Interrupt { run_id, .. } => self.interrupt_run(no, &run_id)?,
            Command::Stop { .. } => {
                self.thread_stopped(no);
                self.stop(no);
            }
            Command::Settle { .. } => self.mark_settled(no)?,
            Command::Unsettle { .. } => self.unsettle(no),
            Command::Archive { .. } => self.archive_tree(no, false),
            Command::Unarchive { .. } => self.unarchive(no)?,
            Command::Delete { .. } => self.delete(no),
            Command::Respond { request_id, decision, answers, .. } => {
                self.respond(no, &request_id, decision, answers)?;
            }
            Command::CancelTask { task_id, .. } => self.cancel_task(no, &task_id)?,
            _ => unreachable!("it is about no thread that exists"),
        }
        Ok(Accepted::default())
    }

    /// Whether a thread still exists. An input may name one that has been deleted.
    pub(crate) fn exists(&self, no: ThreadNo) -> bool {
        self.core.threads.contains_key(&no)
            || self.tables().has(&key::owned(no, Owned::Thread, &[]))
    }
}

fn disturbs_a_landing(command: &Command) -> bool {
    use Command::{Archive, Attach, Delegate, Delete, Dispatch, Stop};
    matches!(
        command,
        Dispatch(_) | Delegate(_) | Stop { .. } | Archive { .. } | Delete { .. } | Attach { .. }
    )
}

/// The id of the thread that a command is about. None if it is about jobs or schedules.
fn thread_id_of(command: &Command) -> Option<&str> {
    Some(match command {
        Command::CreateJob(_)
        | Command::ImportJobs(_)
        | Command::UpdateJob(_)
        | Command::CancelJob { .. }
        | Command::RetryJob { .. }
        | Command::LandJob { .. }
        | Command::PauseJobs { .. }
        | Command::ResumeJobs { .. }
        | Command::AddSchedule(_)
        | Command::RunSchedule { .. }
        | Command::PauseSchedule { .. }
        | Command::ResumeSchedule { .. }
        | Command::RemoveSchedule { .. } => return None,
        Command::CreateThread(create) => create.thread_id.as_deref().unwrap_or_default(),
        Command::UpdateThread(update) => &update.thread_id,
        Command::Fork(fork) => &fork.thread_id,
        Command::Dispatch(message) => &message.thread_id,
        Command::Delegate(delegate) => &delegate.parent_thread_id,
        Command::CancelTask { parent_thread_id: thread_id, .. }
        | Command::CancelQueued { thread_id, .. }
        | Command::Reorder { thread_id, .. }
        | Command::EditQueued { thread_id, .. }
        | Command::PromoteToSteer { thread_id, .. }
        | Command::Attach { thread_id, .. }
        | Command::Hold { thread_id }
        | Command::Resume { thread_id }
        | Command::Retry { thread_id }
        | Command::Interrupt { thread_id, .. }
        | Command::Stop { thread_id }
        | Command::Settle { thread_id }
        | Command::Unsettle { thread_id }
        | Command::Archive { thread_id }
        | Command::Unarchive { thread_id }
        | Command::Delete { thread_id }
        | Command::Respond { thread_id, .. }
        | Command::Merge { thread_id }
        | Command::Rollback { thread_id, .. } => thread_id,
    })
}
