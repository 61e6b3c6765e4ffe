//! The JSON of the stored records, with every field set. A failure here means that old stores break.

use rouse_api as api;

use crate::model::codec::{self, Stored};
use crate::model::{Ending, Globals, Item, Phase, Receipt, ResultState, Run, Task, Thread};

fn decode<T: Stored>(row: &str) -> T {
    T::decode(&mut serde_json::Deserializer::from_str(row)).unwrap()
}

/// Each row is read, and written back byte for byte.
#[track_caller]
fn assert_pinned<T: Stored>(rows: &[&str]) {
    for row in rows {
        assert_eq!(String::from_utf8(codec::to_vec(&decode::<T>(row))).unwrap(), *row);
    }
}

#[track_caller]
fn assert_words<T: Stored>(words: &str) {
    words.split(' ').for_each(|word| assert_pinned::<T>(&[&format!("{word:?}")]));
}

#[test]
fn a_thread_keeps_its_form() {
    assert_pinned::<Thread>(&[
        r#"{"no":2,"id":"th2","name":"n","cwd":"/w","project":"/p","provider":"a","created_at":1}"#,
        concat!(
            r#"{"no":2,"id":"th2","name":"n","cwd":"/w","project":"/p","provider":"a","#,
            r#""created_at":1,"title":"t","model":"m","mode":"full-access","instructions":"i","#,
            r#""path":"/bin","policies":{"ordering":"fifo","delivery":null,"approval":"rules"},"#,
            r#""worktree":{"folder":"/w","origin":"/o","project":"/p","base":"abc","#,
            r#""branch":"b"},"born_after":3,"ancestors":[1],"task":4,"task_had_run":true,"#,
            r#""settled":"settled","archived_at":5,"held":true,"halted":"run_failed","#,
            r#""pinned":6,"session":"s","prompted":true,"note":"n","background":true,"#,
            r#""runs_made":7,"runs_started":8,"tasks_made":9,"children_made":10,"#,
            r#""tasks_closed":11,"closed_as":"stopped","active":12,"last_ended":13,"#,
            r#""messages_since_wake":14,"tokens":15,"budget":{"tokens":16,"granted_at":17,"#,
            r#""wakes":18,"out_of_wakes":true},"at_work":true}"#,
        ),
    ]);
}

#[test]
fn a_run_keeps_its_form() {
    assert_pinned::<Run>(&[concat!(
        r#"{"no":1,"status":"waiting","text":{"head":"h","more":2},"#,
        r#""attempts":[{"reason":"initial","status":"running","at":3}],"created_at":4,"#,
        r#""origin":{"id":"m","by":"agent","source":"tool"},"arrived":5,"position":6,"#,
        r#""wake":{"cohort":1,"generation":2,"tasks":[3]},"cohort":{"disposition":"open","#,
        r#""next_generation":2,"delivery":{"run":7,"item":0,"generation":1,"tasks":[8]}},"#,
        r#""turn":9,"started_at":10,"completed_at":11,"failure":{"class":"crashed","#,
        r#""message":"why"},"usage":{"inputTokens":12,"outputTokens":13},"items":14,"#,
        r#""answer":15,"calling":[16],"asking":[17],"steers":[{"item":18,"arrived":19}],"#,
        r#""mode":"read-only","approval":"rules","prompt":[20],"restart":[21],"#,
        r#""times_sent":22,"times_recovered":23,"heard":true,"stopping":true,"#,
        r#""checkpointed":true,"ending":{"status":"failed","failure":{"class":"crashed","#,
        r#""message":"why"}}}"#,
    )]);
}

#[test]
fn a_runs_phase_is_stored_as_its_status_and_flags() {
    let ending = Ending::new(api::Status::Completed);
    for (status, flags, phase) in [
        ("queued", "", Phase::Queued),
        ("starting", "", Phase::InTurn),
        ("running", "", Phase::InTurn),
        ("running", r#","parked":true,"checkpointed":true"#, Phase::Parked),
        ("running", r#","stopping":true"#, Phase::Stopping),
        (
            "waiting",
            r#","ending":{"status":"completed"}"#,
            Phase::Checkpointing { ending, stopped: false },
        ),
        ("cancelled", "", Phase::Finished { stopped: false }),
        ("interrupted", r#","stopping":true"#, Phase::Finished { stopped: true }),
    ] {
        let rest = r#""text":{"head":""},"attempts":[],"created_at":2"#;
        let row = format!(r#"{{"no":1,"status":"{status}",{rest}{flags}}}"#);
        assert_eq!(decode::<Run>(&row).phase, phase);
        assert_pinned::<Run>(&[&row]);
    }
}

#[test]
fn a_task_keeps_its_form() {
    assert_pinned::<Task>(&[concat!(
        r#"{"no":1,"run":2,"item":3,"child":4,"child_id":"th4","created_at":5,"title":"t","#,
        r#""finish":{"status":"completed","result":{"head":"r"},"at":6,"footer":"f"},"#,
        r#""delivery":{"claimed":7},"withheld":true}"#,
    )]);
    assert_words::<ResultState>("pending delivered disposed");
    assert_pinned::<ResultState>(&[r#"{"read":1}"#, r#"{"acknowledged":1}"#]);
}

#[test]
fn items_keep_their_form() {
    assert_pinned::<Item>(&[
        concat!(
            r#"{"message":{"role":"user","text":"t","at":1,"origin":{"id":"m","by":"agent","#,
            r#""source":"tool"},"wake":{"cohort":1,"generation":2,"tasks":[3]}}}"#,
        ),
        concat!(
            r#"{"node":{"kind":"tool_call","status":"running","at":1,"title":"t","text":"x","#,
            r#""input":"i","diff":"d"}}"#,
        ),
        concat!(
            r#"{"request":{"kind":"question","title":"t","status":"resolved","at":1,"#,
            r#""command":"c","paths":["/p"],"diff":"d","questions":[{"id":"q","text":"?","#,
            r#""options":["a"]}],"decision":"accept","decided_by":"user","reason":"r"}}"#,
        ),
        r#"{"task":1}"#,
    ]);
}

#[test]
fn the_globals_keep_their_form() {
    assert_pinned::<Globals>(&[
        r#"{}"#,
        concat!(
            r#"{"threads_made":1,"pruned_through":2,"pruned_at":3,"disabled":["a"],"#,
            r#""disabled_in":{"/p":["b"]},"limits":{"a":{"strikes":4,"until":5}},"#,
            r#""cleanups":[{"id":6,"places":[{"thread":7,"key":"k","name":"n","cwd":"/w","#,
            r#""path":"/bin","worktree":{"folder":"/w","origin":"/o","project":"/p","#,
            r#""base":"abc","branch":"b"}}],"forget":true}]}"#,
        ),
    ]);
}

#[test]
fn a_receipt_keeps_its_form() {
    assert_pinned::<Receipt>(&[
        r#"{"digest":"d","at":1,"result":{"sequence":2}}"#,
        concat!(
            r#"{"digest":"d","at":1,"result":{"sequence":2,"threadId":"th1","name":"n","#,
            r#""runId":"r1-1","delivery":"queued","taskId":"t1-1","childThreadId":"th2","#,
            r#""files":["f"]}}"#,
        ),
    ]);
}

#[test]
fn enums_keep_their_words() {
    assert_words::<api::RuntimeMode>("read-only approval-required auto-accept-edits full-access");
    assert_words::<api::Decision>("accept acceptForSession decline cancel");
    assert_words::<api::Delivery>("started queued steered restarted");
    assert_words::<api::Status>(
        "queued starting running waiting completed failed interrupted cancelled",
    );
    assert_words::<api::AttemptReason>("initial retry restart recovery usage_limit");
    assert_words::<api::FailureClass>(
        "not_installed not_logged_in usage_limit overloaded context_full crashed timed_out \
         not_resumable workspace plugin agent_error",
    );
    assert_words::<api::HoldReason>(
        "manual stopped run_failed provider_disabled usage_limit budget",
    );
    assert_words::<api::Settled>("settled active");
    assert_words::<api::Disposition>("open stopped disposed");
    assert_words::<api::Role>("user assistant");
    assert_words::<api::NodeKind>("root_turn reasoning plan tool_call task notice");
    assert_words::<api::RequestKind>("command edit read fetch tool question");
    assert_words::<api::RequestStatus>("pending resolved expired");
    assert_words::<api::DecidedBy>("user policy");
}
