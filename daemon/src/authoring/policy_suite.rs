//! The conformance suite for policies. It can't know which answer is right, so it checks that each
//! input that the daemon may give gets a valid one: within the limits, with a reason, and twice alike.

use std::sync::Arc;

use rouse_core::policy::{
    Cohort, Context, Entry, FinishedTask, PermissionRequest, ThreadContext, VISIBLE_MESSAGES,
    VISIBLE_TEXT,
};
use rouse_protocol::{PluginKind, RequestKind, RuntimeMode, Status};
use serde_json::Value;

use super::test::Check;
use rouse_wasm::{Policy, Question, Topic};

/// A Monday noon, in UTC.
const NOW: u64 = 1_767_614_400_000;
const HOUR: u64 = 3_600_000;
const ODD_TEXTS: [&str; 5] = ["", " \n\t", "é漢字🦀", "\"'`$(\\\0\x1b[2J", "{\"a\": [}"];

pub fn run(policy: &Policy, kinds: &[PluginKind], settings: &Value) -> Vec<Check> {
    let settings = Arc::new(settings.clone());
    let check = |(name, topics): (&str, Vec<Topic>)| {
        let mut questions = topics.iter().flat_map(|topic| questions(topic, &settings));
        Check::new(name, questions.try_for_each(|question| answers_well(policy, &question)))
    };
    let cases = [ordering(), delivery(), approval()].into_iter().flatten();
    cases.filter(|(_, topics)| kinds.contains(&topics[0].kind())).map(check).collect()
}

fn answers_well(policy: &Policy, question: &Question) -> Result<(), String> {
    let verdict = policy.ask(question)?;
    if verdict.reason.trim().is_empty() {
        return Err("its answer has no reason".into());
    }
    if policy.ask(question)?.answer != verdict.answer {
        return Err("it gave two answers to one question".into());
    }
    Ok(())
}

/// The topic in an idle thread by day, and in a busy one by night.
fn questions(topic: &Topic, settings: &Arc<Value>) -> [Question; 2] {
    [(0, RuntimeMode::ApprovalRequired), (1, RuntimeMode::FullAccess)].map(|(n, mode)| Question {
        topic: topic.clone(),
        ctx: Context {
            policy: "candidate".into(),
            now: NOW + 12 * HOUR * u64::from(n),
            thread: Some(ThreadContext {
                name: "login".into(),
                cwd: "/work".into(),
                mode,
                busy: n == 1,
                messages_since_wake: 100 * n,
            }),
        },
        utc_offset: 0,
        settings: settings.clone(),
    })
}

/// `None` is a wake. Positions have gaps, as they do once entries have left.
fn queue<'a>(texts: impl IntoIterator<Item = Option<&'a str>>) -> Vec<Entry> {
    let entry = |(text, n): (Option<&str>, u32)| Entry {
        id: format!("r{n}"),
        position: 3 * n,
        is_wake: text.is_none(),
        text: text.unwrap_or("Delegated task t1 [completed]:\nDone.").into(),
        queued_at: NOW - HOUR + u64::from(n),
    };
    texts.into_iter().zip(1..).map(entry).collect()
}

fn ordering() -> Vec<(&'static str, Vec<Topic>)> {
    let order = |queue| Topic::Order { queue };
    let mixed = queue([Some("Fix the test"), None, Some("Fix the test"), None, Some("Sum up")]);
    let long_text = "word ".repeat(VISIBLE_TEXT / 5);
    let longest = queue([Some(&*long_text); VISIBLE_MESSAGES].into_iter().chain([None; 64]));
    let proposed = mixed.iter().rev().cloned().collect();
    vec![
        ("it orders one entry", vec![order(queue([Some("Hello")])), order(queue([None]))]),
        ("it orders messages and wakes", vec![order(mixed), order(queue([None; 3]))]),
        ("it orders empty and odd texts", vec![order(queue(ODD_TEXTS.map(Some)))]),
        ("it orders the longest queue", vec![order(longest)]),
        ("it judges a move", vec![Topic::CheckMove { proposed, moved: "r5".into() }]),
    ]
}

fn cohort(statuses: &[Status], title: Option<&str>, finished_at: u64, unfinished: u32) -> Cohort {
    let task = |(&status, n): (&Status, u32)| FinishedTask {
        id: format!("t{n}"),
        title: title.map(String::from),
        status,
        finished_at,
    };
    Cohort { finished: statuses.iter().zip(1..).map(task).collect(), unfinished }
}

fn delivery() -> Vec<(&'static str, Vec<Topic>)> {
    let endings = [Status::Completed, Status::Failed, Status::Interrupted, Status::Cancelled];
    let done = &endings[..1];
    let deliver = |cohort| Topic::Deliver { cohort };
    let each = |unfinished| {
        endings.map(|status| deliver(cohort(&[status], Some("Review"), NOW, unfinished))).into()
    };
    let titles = ODD_TEXTS.map(Some).into_iter().chain([None]);
    let times = [NOW - 720 * HOUR, NOW + 24 * HOUR].map(|at| deliver(cohort(done, None, at, 1)));
    let siblings =
        [cohort(&[], None, NOW, 0), cohort(&[], None, NOW, 2), cohort(done, None, NOW, 0)];
    vec![
        ("it times each way of ending", each(0)),
        ("it times a result while others work", each(2)),
        (
            "it times odd titles, and none",
            titles.map(|it| deliver(cohort(done, it, NOW, 1))).collect(),
        ),
        ("it times an old result, and a clock set back", times.into()),
        ("it times a large cohort", vec![deliver(cohort(&endings.repeat(16), None, NOW, 0))]),
        (
            "it answers a cancelled wake",
            siblings.map(|siblings| Topic::OnCancel { siblings }).into(),
        ),
    ]
}

fn approval() -> Vec<(&'static str, Vec<Topic>)> {
    use RequestKind::{Command, Edit, Fetch, Read, Tool};
    let request = |kind, command: Option<&str>, paths: &[&str]| Topic::Approve {
        request: PermissionRequest {
            kind,
            title: "A step".into(),
            command: command.map(String::from),
            paths: paths.iter().map(|path| path.to_string()).collect(),
        },
    };
    let command = |line: &str| request(Command, Some(line), &[]);
    let edit = |paths: &[&str]| request(Edit, None, paths);
    let lines = ["ls", "cargo test && git push", "A=1 make >log 2>&1 $(nproc) | tee"];
    let long = format!("cat >notes <<'END'\n{}END", "A line of a long file.\n".repeat(1_000));
    let paths: [&[&str]; 3] =
        [&["/work/src/a.rs"], &["/etc/hosts", "/work/é \n"], &["/work/a"; 200]];
    let bare = [Command, Edit, Read, Fetch, Tool, RequestKind::Question];
    vec![
        ("it answers commands", lines.map(command).into()),
        ("it answers empty and odd commands", ODD_TEXTS.map(command).into()),
        ("it answers a long command", vec![command(&long)]),
        ("it answers edits", paths.map(edit).into()),
        (
            "it answers requests with no command or path",
            bare.map(|it| request(it, None, &[])).into(),
        ),
    ]
}
