//! `rouse host`.

use clap::Subcommand;
use rouse_api::method::{CheckHost, ListHosts};

use super::doctor::Finding;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::out;
use crate::output::table::Table;
use crate::output::text::one_line;

#[derive(Debug, Subcommand)]
pub enum Host {
    /// Show each host's state and load
    Ls,
    /// Test a host's link, its git and its agents, and say how to cure what is wrong
    Check {
        /// The host, as the config names it
        name: String,
    },
}

impl Host {
    pub fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::Ls => list(cx),
            Self::Check { name } => check(cx, name),
        }
    }
}

fn list(cx: &Context) -> Outcome {
    let list = cx.connect()?.call(&ListHosts {})?;
    if cx.json {
        out::json(&list)?;
        return Ok(Exit::Done);
    }
    let mut table = Table::new(["HOST", "STATE", "RUNNING", "WHY"]);
    for host in list.hosts {
        let limit = host.max_running.map(|limit| format!(" of {limit}")).unwrap_or_default();
        let why = one_line(&host.error.unwrap_or_default(), 200);
        let cells = [host.name, host.state.to_string(), format!("{}{limit}", host.running), why];
        table.row(cells.map(Into::into));
    }
    table.print()?;
    Ok(Exit::Done)
}

fn check(cx: &Context, name: String) -> Outcome {
    let result = cx.connect()?.call(&CheckHost { name })?;
    let is_sound = result.checks.iter().all(|check| check.ok);
    if cx.json {
        out::json(&result)?;
    } else {
        result.checks.into_iter().try_for_each(|check| out::line(Finding::from(check).render()))?;
    }
    Ok(if is_sound { Exit::Done } else { Exit::Failed })
}
