//! The `queue` tool: lists and changes the queued messages of the caller and its descendants.

use rouse_api::tools::{Queue, QueueAction};
use rouse_api::{Command, Refusal, RefusalCode, Status};
use rouse_core::ids;
use rouse_core::model::Thread;
use serde_json::json;

use super::call::{Error, Result, ToolCall};

const DEFAULT_ITEMS: usize = 20;
const MAX_ITEMS: usize = 200;

impl ToolCall<'_> {
    pub(super) async fn queue(&self) -> Result {
        let args: Queue = self.parse()?;
        let needs = |what: &str| Error::Arguments(format!("this action needs {what}"));
        let entry = || {
            let run_id = args.queued_run_id.clone().ok_or_else(|| needs("a queuedRunId"))?;
            // A run outside the caller's tree is looked up in its own thread, and so is not found.
            let owner = self.numbered_in_tree(ids::parse_run(&run_id).map(|(no, _)| no))?;
            Ok::<_, Error>((owner.map_or_else(|| self.caller.id.clone(), |owner| owner.id), run_id))
        };
        let command = match args.action {
            QueueAction::List => return self.list(&args).await,
            QueueAction::Read => return self.read_entry(entry()?),
            QueueAction::Edit => {
                let (thread_id, run_id) = entry()?;
                Command::EditQueued {
                    thread_id,
                    run_id,
                    text: args.text.ok_or_else(|| needs("a text"))?,
                }
            }
            QueueAction::Cancel => {
                let (thread_id, run_id) = entry()?;
                Command::CancelQueued { thread_id, run_id }
            }
            QueueAction::Reorder => {
                let (thread_id, run_id) = entry()?;
                Command::Reorder { thread_id, run_id, before_run_id: args.before_run_id }
            }
            QueueAction::PromoteToSteer => {
                let (thread_id, queued_run_id) = entry()?;
                Command::PromoteToSteer { thread_id, queued_run_id, target_run_id: None }
            }
        };
        Ok(json!(self.submit(command).await?))
    }

    async fn list(&self, args: &Queue) -> Result {
        let thread: Thread = match &args.thread_id {
            Some(id) => self.thread_in_tree(id)?,
            None => self.caller.clone(),
        };
        let from: usize = args.cursor.as_deref().map_or(Ok(0), str::parse).map_err(|_| {
            Error::Arguments("cursor must be the nextCursor of the answer before".into())
        })?;
        let limit = args.limit.unwrap_or(DEFAULT_ITEMS).clamp(1, MAX_ITEMS);
        let no = thread.no;
        let queue = self.daemon.spawn_read(|reader, daemon| {
            Ok(reader.queue(thread, &daemon.plugins.previewing(), &daemon.plugins.config().core))
        });
        let queue = queue.await?;
        let items = queue.iter().skip(from).take(limit).map(|run| {
            json!({
                "queuedRunId": no.run_id(run.no),
                "text": run.text.head,
                "truncated": run.text.tail_bytes > 0,
                "isWake": run.wake.is_some(),
            })
        });
        let next = Some(from.saturating_add(limit)).filter(|&next| next < queue.len());
        Ok(json!({"items": Vec::from_iter(items), "nextCursor": next.map(|next| next.to_string())}))
    }

    fn read_entry(&self, (thread_id, run_id): (String, String)) -> Result {
        Ok(self.daemon.read(|reader| {
            let thread = reader.tables.thread_by_id(&thread_id)?;
            let run = reader.run(&thread, &run_id)?;
            if run.status != Status::Queued {
                let message = format!("Run {run_id} is {}, not queued.", run.status);
                return Err(
                    Refusal::new(RefusalCode::RunNotQueued, message).hint("list the queue again")
                );
            }
            let text = reader.tables.message_text(thread.no, &run, 0);
            Ok(json!({"queuedRunId": run_id, "text": text, "truncated": false}))
        })?)
    }
}
