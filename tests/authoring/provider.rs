//! The guide, the example and the conformance suite for providers, as an author uses them.

use std::fs;

use rouse_api::{Decision, Status};

use super::author;
use crate::harness::{Rouse, is_alive, until, until_some};

/// Makes the project `name`, with the template's source as `change` leaves it.
fn project(rouse: &Rouse, name: &str, change: impl FnOnce(String) -> String) {
    author(rouse, &["new", name, "--kind", "provider"]).ok();
    let source = rouse.work().join(name).join("src/lib.rs");
    fs::write(&source, change(fs::read_to_string(&source).unwrap())).unwrap();
}

fn guides_block(language: &str) -> &'static str {
    let guide = include_str!("../../docs/write-a-provider.md");
    let (_, rest) = guide.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

#[test]
fn the_guides_provider_conforms_and_asks_for_permission() {
    let rouse = Rouse::start();
    let agent = rouse.bin().join("acme-agent");
    rouse.fake_program("acme-agent", guides_block("sh"));
    project(&rouse, "acme", |_| guides_block("rust").into());

    let report = author(&rouse, &["test", "acme", "--", agent.to_str().unwrap()]).ok();
    assert!(include_str!("../../docs/write-a-provider.md").contains(&report), "{report}");
    author(&rouse, &["add", "acme"]).ok();
    let thread = rouse.thread_on("acme", None);
    let run = thread.send("hello");
    thread.decide(Decision::Decline);
    assert_eq!(run.await_answer(), r#"I may not look at the clock. You said "hello""#);
}

#[test]
fn the_suite_finds_a_provider_that_trips_on_junk_and_hides_a_crash() {
    let rouse = Rouse::start();
    project(&rouse, "careless", |source| {
        let exited = "fn exited(&mut self, _: rouse_sdk::provider::Exit, cx: &mut Context) {
            cx.end_turn(Outcome::Completed)
        }
        fn line(";
        let trip = r#"_ if line == "null" => panic!(), _ => return,"#;
        source.replace("fn line(", exited).replace("_ => return,", trip)
    });

    let tested = author(&rouse, &["test", "careless"]);
    for line in
        ["ok    a turn", "ok    an interrupt", "FAIL  a crash", r#"given Input::Line("null")"#]
    {
        assert!(tested.stdout.contains(line), "{line}: {tested:?}");
    }
    tested.fails(1);
    let tested = author(&rouse, &["test", "careless", "--", "/no/such/agent"]);
    assert!(tested.stdout.contains("`/no/such/agent` is not found"), "{tested:?}");
}

#[test]
fn the_example_makes_a_provider_of_any_program() {
    let rouse = Rouse::start();
    project(&rouse, "command", |_| {
        include_str!("../../examples/command-provider/src/lib.rs").into()
    });
    author(&rouse, &["test", "command", "--", "tr", "a-z", "A-Z"]).ok();
    author(&rouse, &["add", "command"]).ok();
    rouse.configure(
        r#"[providers.shell]
        plugin = "command"
        command = ["sh"]
        settings.prompt = "file""#,
    );
    until("the provider", || rouse.run("new --agent shell --name job").code == Some(0));
    let thread = rouse.find("job");

    for _ in 0..2 {
        assert_eq!(thread.send("echo one; echo; printf two").await_answer(), "one\n\ntwo");
    }
    let failure = thread.send("echo no way >&2; exit 3").await_failure();
    assert_eq!(failure.message, "The program exited with status 3. no way");

    let run = thread.send("echo $$; exec sleep 600");
    let pid = until_some("its pid", || run.answer().parse().ok());
    run.interrupt().unwrap();
    run.await_status(Status::Interrupted);
    until("the program to end", || !is_alive(pid));
}
