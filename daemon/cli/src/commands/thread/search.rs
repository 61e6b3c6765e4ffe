//! `rouse search`.

use rouse_api::Role;
use rouse_api::method::SearchMessages;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::out::{self, DIM};
use crate::output::table::{Cell, Table};
use crate::output::time::clock;

#[derive(Debug, clap::Args)]
pub struct Search {
    /// A message must have all of them, in any order and any letter case
    #[arg(required = true)]
    words: Vec<String>,
    /// Show at most this many
    #[arg(short = 'n', long, value_name = "N", default_value_t = 50)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1000))]
    limit: u32,
}

impl Search {
    pub fn run(self, cx: &Context) -> Outcome {
        let params = SearchMessages { query: self.words.join(" "), limit: Some(self.limit) };
        let found = cx.connect()?.call(&params)?;
        if cx.json {
            out::json(&found)?;
            return Ok(Exit::Done);
        }
        let mut table = Table::new(["THREAD", "TURN", "FROM", "WHEN", "TEXT"]);
        for one in &found.matches {
            table.row([
                match one.archived {
                    true => Cell::new(DIM, format!("{} (archived)", one.name)),
                    false => one.name.as_str().into(),
                },
                one.turn.to_string().into(),
                if one.role == Role::Assistant { "agent" } else { "user" }.into(),
                clock(one.created_at).into(),
                one.excerpt.as_str().into(),
            ]);
        }
        match (found.matches.len(), found.total) {
            (0, _) => out::note("No message has all of those words."),
            (shown, total) => {
                table.print()?;
                if (shown as u64) < total {
                    out::note(format!(
                        "These are the newest {shown} of {total}. --limit shows more."
                    ));
                }
            }
        }
        Ok(Exit::Done)
    }
}
