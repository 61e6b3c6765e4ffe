//! `rouse ls` and `rouse top`.

use rouse_api::method::ListThreads;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::out;
use crate::output::threads::thread_table;
use crate::top;

#[derive(Debug, Default, clap::Args)]
pub struct Ls {
    /// Include archived threads
    #[arg(short, long)]
    all: bool,
}

impl Ls {
    pub fn run(self, cx: &Context) -> Outcome {
        let filter = ListThreads { include_archived: Some(self.all), ..Default::default() };
        let listing = cx.connect()?.threads(filter)?;
        if cx.json {
            out::json(&listing)?;
        } else if listing.threads.is_empty() {
            out::note("No threads yet. Start one with `rouse run PROMPT`, or try `rouse demo`.");
        } else {
            thread_table(&listing.threads).print()?;
        }
        Ok(Exit::Done)
    }
}

#[derive(Debug, clap::Args)]
pub struct Top {}

impl Top {
    pub fn run(self, cx: &Context) -> Outcome {
        if cx.json { Ls::default().run(cx) } else { top::run(cx) }
    }
}
