//! Inputs for testing a policy natively, with `cargo test`. Each kind's module has an example.

use serde::de::DeserializeOwned;

use crate::approval::{Kind, Request};
use crate::delivery::{Cohort, Status, Task};
use crate::gate::Change;
use crate::ordering::{Entry, OrderingPolicy, renumbered};
use crate::recovery::Failure;
use crate::scheduling::{self, Work};
use crate::{Context, Labels};

/// Reads a policy from its settings, a JSON object, as the daemon does before it calls `check`.
///
/// # Panics
/// If the settings don't fit the type.
///
/// ```
/// #[derive(serde::Deserialize)]
/// struct Batch {
///     size: u32,
/// }
///
/// let batch: Batch = rouse_sdk::testing::load(r#"{"size": 3}"#);
/// assert_eq!(batch.size, 3);
/// ```
#[track_caller]
pub fn load<P: DeserializeOwned>(settings: &str) -> P {
    match try_load(settings) {
        Ok(policy) => policy,
        Err(error) => panic!("the settings were refused: {error}"),
    }
}

/// Like [`load`], for testing that settings are refused.
///
/// ```
/// #[derive(Debug, serde::Deserialize)]
/// struct Batch {
///     size: u32,
/// }
///
/// let error = rouse_sdk::testing::try_load::<Batch>(r#"{"sise": 3}"#).unwrap_err();
/// assert_eq!(error, "unknown field `sise`, expected `size`");
/// ```
pub fn try_load<P: DeserializeOwned>(settings: &str) -> Result<P, String> {
    crate::settings::parse_settings(settings).map_err(|error| error.to_string())
}

/// A queued message.
///
/// ```
/// assert_eq!(rouse_sdk::testing::message("a", "tidy up").text, "tidy up");
/// ```
pub fn message(id: &str, text: &str) -> Entry {
    Entry { id: id.into(), text: text.into(), ..Entry::default() }
}

/// A queued wake.
///
/// ```
/// assert!(rouse_sdk::testing::wake("w").is_wake);
/// ```
pub fn wake(id: &str) -> Entry {
    Entry { is_wake: true, ..message(id, "Delegated task t1 [completed]:\nDone.") }
}

/// `entries` as a queue, with positions from 1 up.
///
/// ```
/// use rouse_sdk::testing::{message, queue, wake};
///
/// assert_eq!(queue([message("a", "tidy up"), wake("w")])[1].position, 2);
/// ```
pub fn queue(entries: impl IntoIterator<Item = Entry>) -> Vec<Entry> {
    renumbered(entries)
}

/// The ids of `entries`, which arrived from first to last, in the order that `policy` gives them.
///
/// # Panics
/// If the daemon would reject the answer, because an entry is missing, repeated or unknown.
///
/// ```should_panic
/// # use rouse_sdk::{Context, ordering::*, testing::*};
/// #[derive(serde::Deserialize)]
/// struct Lossy;
///
/// impl OrderingPolicy for Lossy {
///     fn order(&self, queue: Vec<Entry>, _: &Context) -> Order {
///         Order::new(queue.into_iter().skip(1), "the first is left out")
///     }
/// }
///
/// order(&Lossy, [message("a", "hello")], &Context::default());
/// ```
#[track_caller]
pub fn order(
    policy: &impl OrderingPolicy,
    entries: impl IntoIterator<Item = Entry>,
    ctx: &Context,
) -> Vec<String> {
    let queue = queue(entries);
    let mut given: Vec<String> = queue.iter().map(|entry| entry.id.clone()).collect();
    let ids = policy.order(queue, ctx).ids;
    let mut named = ids.clone();
    given.sort();
    named.sort();
    assert_eq!(named, given, "an order must name each entry exactly once");
    ids
}

/// A cohort with one undelivered task for each status, all finished at time 0, and `unfinished`
/// more.
///
/// ```
/// use rouse_sdk::{delivery::Status, testing::cohort};
///
/// let mut cohort = cohort([Status::Completed, Status::Failed], 1);
/// cohort.finished[1].title = Some("Review".into());
/// ```
pub fn cohort(finished: impl IntoIterator<Item = Status>, unfinished: u32) -> Cohort {
    let task = |(status, n): (Status, u32)| Task {
        id: format!("t{n}"),
        title: None,
        status,
        finished_at: 0,
        labels: Labels::new(),
    };
    Cohort {
        finished: finished.into_iter().zip(1..).map(task).collect(),
        unfinished,
        labels: Labels::new(),
    }
}

/// A request with no command and no paths.
///
/// ```
/// use rouse_sdk::{approval::Kind, testing::request};
///
/// assert_eq!(request(Kind::Fetch, "example.com").command, None);
/// ```
pub fn request(kind: Kind, title: &str) -> Request {
    Request { kind, title: title.into(), command: None, paths: Vec::new(), labels: Labels::new() }
}

/// A request to run a shell line.
///
/// ```
/// assert_eq!(rouse_sdk::testing::command("ls").command.unwrap(), "ls");
/// ```
pub fn command(line: &str) -> Request {
    Request { command: Some(line.into()), ..request(Kind::Command, line) }
}

/// The default [`Context`], after these shell lines, each with its outcome.
///
/// ```
/// let ctx = rouse_sdk::testing::after([("make", "allowed"), ("git push", "denied")]);
/// assert_eq!(ctx.recent()[1].outcome, "denied");
/// ```
pub fn after<'a>(commands: impl IntoIterator<Item = (&'a str, &'a str)>) -> Context {
    let past = |(line, outcome)| {
        serde_json::json!({
            "kind": "command", "title": line, "command": line, "paths": [], "outcome": outcome,
        })
    };
    let recent: serde_json::Value = commands.into_iter().map(past).collect();
    Context { labels: vec![("recent".into(), recent.to_string())], ..Context::default() }
}

/// A request to edit absolute `paths`. The default [`Context`]'s directory is `/work`.
///
/// ```
/// assert_eq!(rouse_sdk::testing::edit(["/work/a.rs"]).paths, ["/work/a.rs"]);
/// ```
pub fn edit<'a>(paths: impl IntoIterator<Item = &'a str>) -> Request {
    Request { paths: paths.into_iter().map(String::from).collect(), ..request(Kind::Edit, "Edit") }
}

/// A job of priority 0 in `/work`, which has waited since time 0. `name` is its id too.
///
/// ```
/// let mut urgent = rouse_sdk::testing::job("hotfix");
/// urgent.priority = 5;
/// ```
pub fn job(name: &str) -> Work {
    Work {
        id: name.into(),
        name: name.into(),
        kind: scheduling::Kind::Job,
        priority: 0,
        provider: "agent".into(),
        project: "/work".into(),
        waiting_since: 0,
        labels: Labels::new(),
    }
}

/// A change to `files` in the project `/work`, with no lines counted and no check.
///
/// ```
/// assert_eq!(rouse_sdk::testing::change(["src/a.rs"]).files, ["src/a.rs"]);
/// ```
pub fn change<'a>(files: impl IntoIterator<Item = &'a str>) -> Change {
    Change {
        name: "job".into(),
        title: "A job".into(),
        project: "/work".into(),
        target: "main".into(),
        files: files.into_iter().map(String::from).collect(),
        ..Change::default()
    }
}

/// A first attempt that failed as `class`, in a thread with no retries and no fallbacks.
///
/// ```
/// assert_eq!(rouse_sdk::testing::failure("crashed").attempt, 1);
/// ```
pub fn failure(class: &str) -> Failure {
    Failure { class: class.into(), attempt: 1, provider: "agent".into(), ..Failure::default() }
}
