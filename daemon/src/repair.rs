//! `rouse daemon repair`.

use anyhow::Context as _;
use rouse_api::{MessageUpdate, Payload, Role, Timestamp};
use rouse_cli::text::{one_line, plural};
use rouse_cli::{Context, Outcome, out, time};
use rouse_store::Repair;
use serde::Deserialize;
use serde_json::{Value, json};

/// Repairs the store, or with `dry_run` only says what that would lose.
pub fn run(cx: &Context, dry_run: bool) -> Outcome {
    cx.home.create()?;
    let _lock = crate::serve::lock(&cx.home)?;
    let store = cx.home.store();
    let Some(repair) = Repair::plan(&store)? else {
        return cx.done(&json!({"damaged": false}), "The store needs no repair.");
    };
    let salvage = store.with_file_name(format!("state.lost-{}", Timestamp::now().0));
    if !dry_run {
        repair.apply(&salvage).with_context(|| format!("can't repair {}", store.display()))?;
    }
    let events = repair.events.iter().filter_map(|json| serde_json::from_slice(json).ok());
    let events: Vec<Value> = events.collect();
    if !cx.json {
        events.iter().filter_map(describe).try_for_each(out::line)?;
    }

    let (commits, are) = (
        plural(repair.readable_commits as u64, "commit"),
        if dry_run { "would be" } else { "are" },
    );
    let loss = match repair.is_tree_lost {
        true => format!(
            "The store is gone, so all its threads {are} lost, with the {commits} in its journal."
        ),
        false => format!(
            "The journal's damaged part and the {commits} after it {are} lost, though they were \
             acknowledged. Work that they had finished or cancelled may run again."
        ),
    };
    let next = match dry_run {
        true => "Nothing was changed.".into(),
        false => format!(
            "The old journal, and the events that could be read, are in {}. The daemon can start again.",
            salvage.display()
        ),
    };
    let result = json!({
        "damaged": true,
        "storeLost": repair.is_tree_lost,
        "readableCommits": repair.readable_commits,
        "lostEvents": events,
        "savedIn": (!dry_run).then(|| salvage.to_string_lossy()),
    });
    cx.done(&result, &format!("{loss}\n{next}"))
}

/// A line for a lost event that a user may want to make happen again.
fn describe(event: &Value) -> Option<String> {
    let what = match Payload::deserialize(event).ok()? {
        Payload::ThreadCreated(thread) => format!("the thread {}", thread.name),
        Payload::MessageUpdated(MessageUpdate::Whole(message)) if message.role == Role::User => {
            format!("a message to {}: {}", event["threadId"].as_str()?, message.text)
        }
        _ => return None,
    };
    let at = Timestamp::deserialize(&event["occurredAt"]).ok()?;
    Some(format!("{}  {}", time::clock(at), one_line(&what, 160)))
}
