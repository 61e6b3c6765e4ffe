//! `queue`.

use rouse_core::ids;
use rouse_core::model::Thread;
use rouse_protocol::{Command, Refusal, RefusalCode, Status};
use serde::Deserialize;
use serde_json::json;

use super::{Call, Error, Result};

const DEFAULT_ITEMS: usize = 20;
const MAX_ITEMS: usize = 200;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Input {
    action: Action,
    thread_id: Option<String>,
    queued_run_id: Option<String>,
    before_run_id: Option<String>,
    text: Option<String>,
    limit: Option<usize>,
    cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    List,
    Read,
    Edit,
    Cancel,
    Reorder,
    PromoteToSteer,
}

impl Call<'_> {
    pub(super) async fn queue(&self) -> Result {
        let input: Input = self.input()?;
        let needs = |what: &str| Error::Arguments(format!("this action needs {what}"));
        let entry = || {
            let run_id = input.queued_run_id.clone().ok_or_else(|| needs("a queuedRunId"))?;
            // For a run that is out of reach, the caller's own thread then says that it has none such.
            let owner = self.reach_no(ids::parse_run(&run_id).map(|(no, _)| no))?;
            Ok::<_, Error>((owner.map_or_else(|| self.caller.id.clone(), |owner| owner.id), run_id))
        };
        let command = match input.action {
            Action::List => return self.list(&input).await,
            Action::Read => return self.read_entry(entry()?),
            Action::Edit => {
                let (thread_id, run_id) = entry()?;
                Command::EditQueued {
                    thread_id,
                    run_id,
                    text: input.text.ok_or_else(|| needs("a text"))?,
                }
            }
            Action::Cancel => {
                let (thread_id, run_id) = entry()?;
                Command::CancelQueued { thread_id, run_id }
            }
            Action::Reorder => {
                let (thread_id, run_id) = entry()?;
                Command::Reorder { thread_id, run_id, before_run_id: input.before_run_id }
            }
            Action::PromoteToSteer => {
                let (thread_id, queued_run_id) = entry()?;
                Command::PromoteToSteer { thread_id, queued_run_id, target_run_id: None }
            }
        };
        Ok(json!(self.command(command).await?))
    }

    async fn list(&self, input: &Input) -> Result {
        let thread: Thread = match &input.thread_id {
            Some(id) => self.reach(id)?,
            None => self.caller.clone(),
        };
        let from: usize = input.cursor.as_deref().map_or(Ok(0), str::parse).map_err(|_| {
            Error::Arguments("cursor must be the nextCursor of the answer before".into())
        })?;
        let limit = input.limit.unwrap_or(DEFAULT_ITEMS).clamp(1, MAX_ITEMS);
        let no = thread.no;
        let queue = self.daemon.read(|reader, daemon| {
            Ok(reader.queue(thread, &daemon.plugins.previewing(), &daemon.plugins.config().rules))
        });
        let queue = queue.await?;
        let items = queue.iter().skip(from).take(limit).map(|run| {
            json!({
                "queuedRunId": no.run_id(run.no),
                "text": run.text.head,
                "truncated": run.text.more > 0,
                "isWake": run.wake.is_some(),
            })
        });
        let next = Some(from.saturating_add(limit)).filter(|&next| next < queue.len());
        Ok(json!({"items": Vec::from_iter(items), "nextCursor": next.map(|next| next.to_string())}))
    }

    fn read_entry(&self, (thread_id, run_id): (String, String)) -> Result {
        Ok(self.daemon.glance(|reader| {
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
