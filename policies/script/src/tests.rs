use std::fs;

use crate::Interpreter;
use crate::library::default_context;
use crate::wit::approval::{self, Guest as _};
use crate::wit::delivery::{self, Guest as _};
use crate::wit::interpreter::Guest as _;
use crate::wit::ordering::{self, Guest as _};
use crate::wit::policy::{Context, Guest as _};

fn load(source: &str) -> Result<Vec<String>, String> {
    Interpreter::load("mine.rhai".into(), source.into())
}

fn queue(ids: &[&str]) -> Vec<ordering::Entry> {
    let entry = |id: &&str| ordering::Entry {
        id: id.to_string(),
        position: u32::from(id.as_bytes()[0]),
        is_wake: false,
        text: String::new(),
        queued_at: 0,
        labels: Vec::new(),
    };
    ids.iter().map(entry).collect()
}

/// `body` is the second line of the script.
fn order(body: &str) -> Result<Vec<String>, String> {
    load(&format!("fn order(queue, ctx) {{\n{body}\n}}"))?;
    Ok(Interpreter::order(queue(&["a", "b"]), default_context())?.ids)
}

fn cohort() -> delivery::Cohort {
    delivery::Cohort { finished: Vec::new(), unfinished: 1, labels: Vec::new() }
}

fn approve(ctx: Context) -> Result<String, String> {
    let (kind, title) = ("edit".into(), "Edit".into());
    let request = approval::Request { kind, title, command: None, paths: vec![], labels: vec![] };
    Ok(Interpreter::approve(request, ctx)?.reason)
}

#[test]
fn a_script_serves_as_each_kind_that_it_defines() {
    let kinds = load("fn approve(r, c) {}\r\nfn order(q, c) {}\r\nfn check(a, b) {}");
    assert_eq!(kinds.unwrap(), ["ordering", "approval"]);
    assert_eq!(Interpreter::check("{}".into()), Ok(()));
}

#[test]
fn an_order_is_ids_with_or_without_a_reason() {
    let newest_first = "queue.sort(|a, b| b.position - a.position); queue.map(|e| e.id)";
    assert_eq!(order(newest_first).unwrap(), ["b", "a"]);
    assert_eq!(order(r#"ordered(["b", "a"], "why not")"#).unwrap(), ["b", "a"]);
}

#[test]
fn every_error_names_the_file_and_the_line() {
    for (body, start) in [
        ("this is not a script", "mine.rhai:2: a `;` is missing"),
        ("queue.map(|e|\n e.id + nope)", "mine.rhai:3: there is no variable `nope`"),
        (
            "queue.sort(|a, b|\n nope); queue.map(|e| e.id)",
            "mine.rhai:3: there is no variable `nope`",
        ),
        ("throw \"no\"", "mine.rhai:2: no"),
        // For these two, Rhai gives the place of the call.
        ("loop {}", "mine.rhai:1: it ran out of fuel"),
        ("order(queue, ctx)", "mine.rhai:1: its calls nest too deeply"),
        ("sleep(1)", "mine.rhai:2: a policy can't sleep"),
        ("\"a\".runs(\"b | c\")", "mine.rhai:2: \"b | c\" must be"),
        ("", "mine.rhai:1: `order` returned nothing"),
        ("queue", "mine.rhai:1: `order` returned a map for an id"),
        ("[\"a\"]", "mine.rhai:1: `order` left out the run b"),
        ("[\"a\", \"a\"]", "mine.rhai:1: `order` returned the run a twice"),
        ("[\"a\", \"z\"]", "mine.rhai:1: `order` returned the run z, which is not"),
    ] {
        let error = order(body).expect_err(body);
        assert!(error.starts_with(start), "{body}: {error}");
    }
    for newline in ["\n", "\r\n", "\r"] {
        let error = load(&format!("// fn deliver{newline}fn deliver(cohort) {{}}")).unwrap_err();
        assert_eq!(error, "mine.rhai:2: write it as `fn deliver(cohort, ctx)`");
    }
}

#[test]
fn an_answer_of_another_kind_is_refused() {
    load(r#"fn approve(r, c) { wake("") } fn deliver(c, ctx) { wait(-1, "") }"#).unwrap();
    assert!(
        approve(default_context()).unwrap_err().contains("returned wake(…), not allow(reason)")
    );
    assert!(Interpreter::deliver(cohort(), default_context()).unwrap_err().contains("negative"));
}

#[test]
fn a_script_sees_its_settings_and_the_local_time() {
    load("fn approve(r, c) { ask(`${c.settings.a.b[1] + 1} ${c.hour} ${r.command.len}`) }")
        .unwrap();
    let settings = r#"{"a": {"b": [true, 2]}}"#.into();
    assert_eq!(
        approve(Context { settings, utc_offset: 7200, ..default_context() }).unwrap(),
        "3 2 0"
    );
}

#[test]
fn constants_reach_every_function_and_no_call_changes_them() {
    let source = "const SEEN = [1]; let other = [1]; fn count() { SEEN.len() + other.len() }
        fn approve(r, c) { let n = count(); try { SEEN.push(2); other.push(2); } catch {} ask(`${n}`) }";
    load(source).unwrap();
    assert_eq!([(); 2].map(|()| approve(default_context()).unwrap()), ["2", "2"]);
    let error = load("let n = 0;\nconst COUNT = [|| { n += 1; n }];").unwrap_err();
    assert!(error.starts_with("mine.rhai:2: `COUNT` could keep state"), "{error}");
}

#[test]
fn a_move_must_be_kept_unless_the_script_judges_it() {
    let allowed = || {
        Interpreter::check_move(queue(&["b", "a"]), "b".into(), default_context()).unwrap().allowed
    };
    let by_position = "fn order(q, c) { q.sort(|a, b| a.position - b.position); q.map(|e| e.id) }";
    load(by_position).unwrap();
    assert!(allowed());
    load(r#"fn order(q, c) { ["a", "b"] }"#).unwrap();
    assert!(!allowed());
    load(&format!("{by_position} fn check_move(p, moved, c) {{ deny(moved) }}")).unwrap();
    assert!(!allowed());
}

#[test]
fn siblings_are_kept_unless_the_script_says_otherwise() {
    let closes = |source| {
        load(source).unwrap();
        Interpreter::on_cancel(cohort(), default_context()).unwrap().close_cohort
    };
    assert!(!closes("fn deliver(c, ctx) {}"));
    assert!(closes(r#"fn on_cancel(siblings, ctx) { close_cohort("all or none") }"#));
}

#[test]
fn a_script_can_refuse_its_settings() {
    load(r#"fn check(settings) { assert(settings.size != 0, "size can't be 0") }"#).unwrap();
    assert_eq!(Interpreter::check("{}".into()), Ok(()));
    assert_eq!(
        Interpreter::check(r#"{"size": 0}"#.into()),
        Err("mine.rhai:1: size can't be 0".into())
    );
}

#[test]
fn a_failed_test_says_what_was_expected() {
    load("fn test_z() { assert_eq([1], [1]) }\nfn test_a() {\nassert_eq(1, \"1\") }\nfn test_b() { 1 > 2 }")
        .unwrap();
    let results: Vec<_> = Interpreter::tests().into_iter().map(Interpreter::run_test).collect();
    assert_eq!(
        results,
        [
            Ok(()),
            Err("mine.rhai:3: expected \"1\", got 1".into()),
            Err("mine.rhai:4: `test_b` returned false".into()),
        ]
    );
}

#[test]
fn a_closure_sees_the_constants_unless_a_local_hides_one() {
    load(
        r#"const SAFE = ["ls"];
        fn approve(request, ctx) { ask("") }
        fn test_constant() { assert(["ls"].all(|it| it in SAFE)); }
        fn test_local() { let SAFE = ["rm"]; assert(["rm"].all(|it| it in SAFE)); }"#,
    )
    .unwrap();
    for test in ["test_constant", "test_local"] {
        assert_eq!(Interpreter::run_test(test.into()), Ok(()));
    }
}

#[test]
fn each_example_has_tests_and_passes_them() {
    let examples: Vec<_> = fs::read_dir("../../examples/scripts").unwrap().collect();
    assert!(examples.len() >= 4);
    for example in examples {
        let path = example.unwrap().path();
        load(&fs::read_to_string(&path).unwrap()).unwrap();
        assert!(!Interpreter::tests().is_empty(), "{path:?}");
        for test in Interpreter::tests() {
            assert_eq!(Interpreter::run_test(test), Ok(()), "{path:?}");
        }
    }
}
