//! `rouse log`.

use rouse_protocol::method::{GetThreadProjection, Projection};
use rouse_protocol::{Payload, Thread};

use super::follow::Follower;
use super::transcript::{Detail, Transcript};
use super::{Connection, Context, Exit, Outcome, Target, interrupt, out};

/// Finished runs in one answer.
const PAGE: u32 = 100;

#[derive(Debug, clap::Args)]
pub struct Log {
    #[command(flatten)]
    target: Target,
    /// Go on printing as the thread goes on. With --json, events follow the projection
    #[arg(short, long)]
    follow: bool,
    /// Only the last N turns that have ended, and the live one
    #[arg(short = 'n', long, value_name = "N")]
    turns: Option<u32>,
    /// Show each tool call's input, output and diff
    #[arg(short, long)]
    verbose: bool,
}

impl Log {
    pub fn run(self, cx: &Context) -> Outcome {
        let (mut connection, thread) = self.target.find(cx)?;
        if self.follow {
            interrupt::detaches_from(&thread.name, "log -f")?;
        }
        let view = history(&mut connection, &thread, self.turns.unwrap_or(u32::MAX))?;
        let detail = if self.verbose { Detail::Full } else { Detail::Brief };
        let mut transcript = Transcript::of(&view, detail);
        if !self.follow {
            transcript.page.end_line();
        }
        match transcript.page.take() {
            _ if cx.json => out::json(&view)?,
            text if text.is_empty() => out::note(format_args!("{} has no turn yet.", thread.name)),
            text => out::write(&text)?,
        }
        if !self.follow {
            return Ok(Exit::Done);
        }
        let mut follower = Follower::new(connection, Some(thread.id), view.sequence);
        loop {
            let Some(event) = follower.next(None)? else { continue };
            let payload = event.parse();
            let is_deleted = matches!(payload, Some(Payload::ThreadDeleted {}));
            if cx.json {
                out::json(&event)?;
            } else if let Some(payload) = payload {
                transcript.tell(payload);
                out::write(&transcript.page.take())?;
            }
            if is_deleted {
                out::note(format_args!("{} was deleted.", thread.name));
                return Ok(Exit::Done);
            }
        }
    }
}

/// One projection with the latest `finished` runs, however many pages that takes.
pub fn history(
    connection: &mut Connection,
    thread: &Thread,
    finished: u32,
) -> anyhow::Result<Projection> {
    let mut all = connection.projection(thread, finished.min(PAGE))?;
    let mut left = finished.saturating_sub(PAGE);
    while let Some(cursor) = all.next_cursor.take_if(|_| left > 0) {
        let (thread_id, limit) = (thread.id.clone(), Some(left.min(PAGE)));
        let page =
            connection.call(&GetThreadProjection { thread_id, limit, cursor: Some(cursor) })?;
        left = left.saturating_sub(PAGE);
        // Every page may hold the unfinished runs.
        macro_rules! prepend {
            ($($records:ident),*) => {$({
                let known: std::collections::HashSet<_> =
                    all.$records.iter().map(|record| record.id.clone()).collect();
                let older = page.$records.into_iter().filter(|record| !known.contains(&record.id));
                all.$records.splice(0..0, older);
            })*};
        }
        prepend!(runs, attempts, nodes, messages, tasks, runtime_requests);
        all.next_cursor = page.next_cursor;
    }
    Ok(all)
}
