//! `rouse plugin ls`.

use std::collections::BTreeSet;

use rouse_api::method::ListPlugins;

use rouse_cli::out::{self, BAD, DIM, GOOD, WARN, paint};
use rouse_cli::table::{Cell, Table};
use rouse_cli::text::clean;
use rouse_cli::{Context, Exit, Outcome};

pub fn run(cx: &Context) -> Outcome {
    let list = cx.connect()?.call(&ListPlugins {})?;
    if cx.json {
        return out::json(&list).map(|()| Exit::Done);
    }
    let mut table = Table::new(["NAME", "KIND", "VERSION", "STATE", "FILE"]);
    let (mut errors, mut warnings) = (BTreeSet::new(), BTreeSet::new());
    for plugin in &list.plugins {
        let error = plugin.error.as_ref().or(plugin.failure.as_ref());
        errors.extend(error.map(|error| (&plugin.name, error)));
        warnings.extend(plugin.warnings.iter().map(|warning| (&plugin.name, warning)));
        table.row([
            plugin.name.as_str().into(),
            plugin.kind.map_or("-", |kind| kind.as_str()).into(),
            format!("{:.8}", plugin.hash.as_deref().unwrap_or("-")).into(),
            match (&plugin.hash, error) {
                (_, None) if !plugin.warnings.is_empty() => Cell::new(WARN, "warning"),
                (_, None) => Cell::new(GOOD, "ok"),
                (Some(_), Some(_)) => Cell::new(WARN, "error"),
                (None, Some(_)) => Cell::new(BAD, "refused"),
            },
            plugin.path.as_ref().map_or(Cell::new(DIM, "bundled"), Cell::from),
        ]);
    }
    table.print()?;
    // Errors go below the table, which would truncate them.
    for (name, error) in errors {
        out::line(format_args!("\n{}: {}", paint(BAD, name), clean(error)))?;
    }
    for (name, warning) in warnings {
        out::line(format_args!("\n{}: {}", paint(WARN, name), clean(warning)))?;
    }
    Ok(Exit::Done)
}
