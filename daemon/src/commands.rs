//! The way in for commands: finds out what the core can't, and does git's part.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rouse_core::{IdempotencyKey, Repository, Resolved, ResolvedCommand, ThreadNo};
use rouse_protocol::{
    Accepted, Command, CreateThread, Delegate, Isolation, PluginKind, PolicyChoice, Refusal,
    RefusalCode,
};
use serde_json::Value;

use crate::daemon::Daemon;
use crate::engine::Answer;
use rouse_workspace::{Place, repository_of, resolve_base};

type Result<T> = std::result::Result<T, Refusal>;

/// A command, and who gave it.
pub struct CommandRequest {
    pub command: Command,
    pub ticket: Option<IdempotencyKey>,
    /// The thread whose agent gave it. Without one, it is a person's.
    pub agent: Option<ThreadNo>,
    /// For how long a tool call waits for the task that it delegates.
    pub wait_ms: Option<u64>,
    pub bytes: usize,
}

/// A command that has its place in the order of things.
pub enum Submitted {
    InInbox(Answer<Result<Accepted>>),
    Done(Result<Accepted>),
}

impl Submitted {
    pub async fn result(self) -> Result<Accepted> {
        match self {
            Self::InInbox(answer) => answer.get().await?,
            Self::Done(result) => result,
        }
    }
}

/// A ticket for `content`, whatever the order of its keys, and whether or not it spells out nulls.
pub fn ticket(id: String, content: &Value) -> IdempotencyKey {
    fn absorb(hasher: &mut blake3::Hasher, value: &Value) {
        let mut piece = |kind: u8, length: usize, bytes: &[u8]| {
            hasher.update(&[kind]).update(&(length as u64).to_le_bytes()).update(bytes);
        };
        match value {
            Value::Object(fields) => {
                let mut fields: Vec<_> =
                    fields.iter().filter(|(_, value)| !value.is_null()).collect();
                fields.sort_unstable_by_key(|(name, _)| *name);
                piece(b'{', fields.len(), b"");
                for (name, value) in fields {
                    hasher.update(&(name.len() as u64).to_le_bytes()).update(name.as_bytes());
                    absorb(hasher, value);
                }
            }
            Value::Array(values) => {
                piece(b'[', values.len(), b"");
                values.iter().for_each(|value| absorb(hasher, value));
            }
            Value::String(text) => piece(b'"', text.len(), text.as_bytes()),
            other => piece(b'0', 0, other.to_string().as_bytes()),
        }
    }
    let mut hasher = blake3::Hasher::new();
    absorb(&mut hasher, content);
    IdempotencyKey { id, digest: hasher.finalize().to_hex()[..32].into() }
}

impl Daemon {
    /// Once this returns, no later command can overtake the given one.
    pub async fn place(self: &Arc<Self>, given: CommandRequest) -> Submitted {
        let wants_worktree = |isolation| isolation == Some(Isolation::Worktree);
        let (facts, makes_worktree) = match &given.command {
            Command::CreateThread(create) => {
                (self.survey(create).await, wants_worktree(create.isolation))
            }
            Command::Delegate(task) => {
                (self.survey_task(task).await, wants_worktree(task.isolation))
            }
            Command::UpdateThread(update) => {
                (self.check_policies(&update.policies).await.map(|()| Resolved::default()), false)
            }
            Command::Merge { .. } | Command::Rollback { .. } => {
                // In a task of its own: once it has locked the thread, it must not be dropped.
                let done = self.background.spawn(self.clone().change_files(given)).await;
                return Submitted::Done(
                    done.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic())),
                );
            }
            other => (Ok(Resolved::default()), matches!(other, Command::Unarchive { .. })),
        };
        let unarchived = match &given.command {
            Command::Unarchive { thread_id } => Some(thread_id.clone()),
            _ => None,
        };
        let answer = self.hand_in(given, facts).await;
        if !makes_worktree {
            return answer;
        }
        let result = answer.result().await;
        if let Ok(made) = &result
            && let Some(id) =
                made.child_thread_id.as_ref().or(made.thread_id.as_ref()).or(unarchived.as_ref())
            && let Ok(thread) = self.glance(|reader| reader.tables.thread_by_id(id))
            && thread.archived_at.is_none()
        {
            // If this fails, so does the first run, with the cause.
            let _ = self.make_worktree(&thread.place()).await;
        }
        Submitted::Done(result)
    }

    async fn hand_in(&self, given: CommandRequest, facts: Result<Resolved>) -> Submitted {
        let CommandRequest { command, ticket, agent, wait_ms, bytes } = given;
        let order = ResolvedCommand {
            command,
            ticket,
            agent,
            facts: facts.map(|it| Resolved { wait_ms, ..it }),
        };
        Submitted::InInbox(self.engine.submit(bytes, |step| step.command(order)).await)
    }

    async fn survey(self: &Arc<Self>, create: &CreateThread) -> Result<Resolved> {
        let path = create.path.as_deref().filter(|path| !path.is_empty());
        let cwd = directory(&create.cwd)?;
        self.plugins.provider(&create.model_selection.instance_id, path).await?;
        self.check_policies(&create.policies).await?;
        self.warm_policies();
        let mut facts = self.facts_of(&cwd)?;
        if create.isolation == Some(Isolation::Worktree) {
            facts.base =
                Some(resolve_base(&cwd, create.base.as_deref().unwrap_or("HEAD"), path).await?);
        }
        Ok(facts)
    }

    async fn survey_task(&self, task: &Delegate) -> Result<Resolved> {
        let is_isolated = task.isolation == Some(Isolation::Worktree);
        if task.model_selection.is_none() && !is_isolated {
            return Ok(Resolved::default());
        }
        self.await_earlier().await?;
        let parent = self.glance(|reader| reader.tables.thread_by_id(&task.parent_thread_id))?;
        if let Some(selection) = &task.model_selection {
            self.plugins.provider(&selection.instance_id, parent.path.as_deref()).await?;
        }
        if is_isolated { self.facts_of(&directory(&parent.cwd)?) } else { Ok(Resolved::default()) }
    }

    /// Returns once a snapshot has all that was in the inbox.
    async fn await_earlier(&self) -> Result<()> {
        self.engine.decide(|_| Ok(())).await
    }

    fn facts_of(&self, cwd: &Path) -> Result<Resolved> {
        let repository = repository_of(cwd)
            .map(|found| Ok(Repository { top: utf8(&found.top)?, project: utf8(&found.project)? }));
        let worktrees = self.home.worktrees();
        Ok(Resolved {
            cwd: utf8(cwd)?,
            repository: repository.transpose()?,
            worktrees: worktrees.canonicalize().unwrap_or(worktrees).to_string_lossy().into(),
            ..Resolved::default()
        })
    }

    async fn check_policies(&self, choice: &Option<PolicyChoice>) -> Result<()> {
        let Some(PolicyChoice { ordering, delivery, approval }) = choice else { return Ok(()) };
        let kinds = [PluginKind::Ordering, PluginKind::Delivery, PluginKind::Approval];
        for (kind, name) in kinds.into_iter().zip([ordering, delivery, approval]) {
            if let Some(name) = name.as_ref().filter(|name| !name.is_empty()) {
                self.plugins.prepare_policy(kind, name).await?;
            }
        }
        Ok(())
    }

    /// A merge or a rollback. If a crash comes before its receipt, doing it again does no harm.
    async fn change_files(self: Arc<Self>, given: CommandRequest) -> Result<Accepted> {
        let (id, run_id) = match &given.command {
            Command::Rollback { thread_id, run_id } => (thread_id.clone(), Some(run_id.clone())),
            Command::Merge { thread_id } => (thread_id.clone(), None),
            _ => unreachable!("no other command changes files"),
        };
        self.await_earlier().await?;
        if let Some(ticket) = &given.ticket
            && let Some(first) = self.glance(|reader| ticket.lookup(reader.tables))?
        {
            return Ok(first);
        }
        let no = self.glance(|reader| reader.tables.thread_no(&id))?;
        let locked = id.clone();
        let locked = self.engine.decide(move |step| step.lock_files(&locked)).await;
        if let Some(refusal) =
            locked.as_ref().err().filter(|why| why.code != RefusalCode::OutcomeUnknown)
        {
            return Err(refusal.clone());
        }
        let change = async {
            let place = Place::from(&locked?);
            let files = match run_id {
                None => self.workspaces.merge(&place).await?,
                Some(run_id) => {
                    let runs = self.read(move |reader, _| {
                        let thread = reader.tables.thread_by_id(&id)?;
                        Ok(reader.runs_since(&thread, &reader.run(&thread, &run_id)?))
                    });
                    self.workspaces.rollback(&place, &runs.await?).await?
                }
            };
            self.hand_in(given, Ok(Resolved { files, ..Resolved::default() })).await.result().await
        };
        let result = change.await;
        self.engine.tell(move |step| step.unlock_files(no)).await;
        result
    }
}

fn directory(cwd: &str) -> Result<PathBuf> {
    if !Path::new(cwd).is_absolute() {
        return Err(Refusal::new(
            RefusalCode::InvalidValue,
            format!("{cwd:.200?} is not an absolute path."),
        )
        .hint("the daemon has no working directory: give the whole path"));
    }
    let cause = match Path::new(cwd).canonicalize() {
        Ok(found) if found.is_dir() => return Ok(found),
        Ok(_) => "it is a file".into(),
        Err(error) => error.to_string(),
    };
    Err(Refusal::new(RefusalCode::DirectoryNotFound, format!("Can't work in {cwd:.500}: {cause}."))
        .hint("make the directory, or choose another"))
}

fn utf8(path: &Path) -> Result<String> {
    path.to_str().map(String::from).ok_or_else(|| {
        Refusal::new(RefusalCode::Unsupported, format!("The path {} is not UTF-8.", path.display()))
            .hint("rename that folder, or work in another")
    })
}
