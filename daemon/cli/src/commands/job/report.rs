//! `rouse report`.

use std::io;
use std::time::Duration;

use rouse_api::method::GetReport;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::input::{self, working_directory};
use crate::output::out;
use crate::output::report::Outline;

#[derive(Debug, clap::Args)]
pub struct Report {
    /// How far back to look. What needs you is shown however old it is
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = input::duration)]
    since: Duration,
    /// Only the current project
    #[arg(long)]
    here: bool,
    /// Print Markdown, for a chat, a mail or an issue
    #[arg(long)]
    markdown: bool,
}

impl Report {
    pub fn run(self, cx: &Context) -> Outcome {
        let since_ms = Some(self.since.as_millis().try_into().unwrap_or(u64::MAX));
        let project_id = self.here.then(working_directory).transpose()?;
        let report =
            cx.connect()?.call(&GetReport { since_ms, project_id, only_needs_person: None })?;
        if cx.json {
            out::json(&report)?;
        } else if self.markdown {
            out::write(&Outline::of(&report).markdown())?;
        } else {
            out::write(&Outline::of(&report).text(out::columns(io::stdout())))?;
        }
        Ok(Exit::Done)
    }
}
