//! `rouse log`.

use rouse_api::Payload;
use rouse_client::Follower;

use super::target::Target;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::out;
use crate::output::transcript::{Detail, TranscriptView};
use crate::watch::interrupt;
use crate::watch::watcher::next_event;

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
            interrupt::detach_on_ctrl_c(&thread.name, "log -f")?;
        }
        let turns = self.turns.unwrap_or(u32::MAX);
        let view = match cx.json {
            true => connection.whole_history(&thread, turns)?,
            false => connection.history(&thread, turns)?,
        };
        let detail = if self.verbose { Detail::Full } else { Detail::Brief };
        let mut transcript = TranscriptView::new(&view, detail);
        if !self.follow {
            transcript.styled.end_line();
        }
        match transcript.styled.take() {
            _ if cx.json => out::json(&view)?,
            text if text.is_empty() => out::note(format_args!("{} has no turn yet.", thread.name)),
            text => out::write(&text)?,
        }
        if !self.follow {
            return Ok(Exit::Done);
        }
        let mut follower = Follower::new(connection, Some(thread.id), view.sequence);
        loop {
            let Some(event) = next_event(&mut follower, None)? else { continue };
            let payload = event.parse();
            let is_deleted = matches!(payload, Some(Payload::ThreadDeleted {}));
            if cx.json {
                out::json(&event)?;
            } else if let Some(payload) = payload {
                transcript.apply(payload);
                out::write(&transcript.styled.take())?;
            }
            if is_deleted {
                out::note(format_args!("{} was deleted.", thread.name));
                return Ok(Exit::Done);
            }
        }
    }
}
