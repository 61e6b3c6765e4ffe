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
    let options = ["test", "acme", "--trace", "--record", "turn.jsonl", "--"];
    let traced = author(&rouse, &[&options[..], &[agent.to_str().unwrap()]].concat());
    assert!(traced.stderr.contains("recv   ask date"), "{traced:?}");
    let recording = fs::read_to_string(rouse.work().join("turn.jsonl")).unwrap();
    assert!(recording.contains("{\"recv\":\"ask date\"}\n{\"send\":\"no\"}\n"), "{recording}");

    author(&rouse, &["add", "acme"]).ok();
    let built = fs::read(rouse.files().plugins().join("acme.wasm")).unwrap();
    for folder in [std::env::var("HOME").unwrap(), rouse.work().display().to_string()] {
        assert!(!String::from_utf8_lossy(&built).contains(&format!("{folder}/")), "{folder}");
    }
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
    for line in [
        "ok    a turn",
        "ok    an interrupt",
        "FAIL  a crash",
        r#"given Input::Line("null")"#,
        "recv   null",
    ] {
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

    let run = thread.send("printf $$; exec sleep 600");
    let pid = until_some("its pid", || run.answer().parse().ok());
    run.interrupt().unwrap();
    run.await_status(Status::Interrupted);
    until("the program to end", || !is_alive(pid));
}

/// Runs each prompt as a shell line, and answers from a timer after its process has exited. It
/// takes the prompt `write` as an order to write, with no process.
const PATIENT: &str = r#"
use rouse_sdk::provider::*;

struct Patient { turns: u32, code: Option<i32> }

impl Provider for Patient {
    type Settings = ();

    fn describe() -> Description { Description::of(&[("patient", &["sh", "-c"])]) }

    fn open(_: Session, _: (), cx: &mut Context) -> Result<Self, Failure> {
        cx.outlive_process();
        cx.ready(Capabilities::default());
        Ok(Self { turns: 0, code: None })
    }

    fn start_turn(&mut self, turn: Turn, cx: &mut Context) {
        self.turns += 1;
        match turn.text.as_str() {
            "write" => cx.write("hello"),
            _ => cx.launch(Launch { args: vec![turn.text], ..Launch::default() }),
        }
    }

    fn interrupt(&mut self, _: &mut Context) {}

    fn line(&mut self, line: &str, cx: &mut Context) {
        cx.signal(if line == "int" { Signal::Interrupt } else { Signal::Terminate });
    }

    fn exited(&mut self, exit: Exit, cx: &mut Context) {
        self.code = exit.code;
        cx.set_timer(1, 1);
    }

    fn timer(&mut self, _: u64, cx: &mut Context) {
        cx.text("answer", format!("turn {} ended with {:?}", self.turns, self.code));
        cx.end_turn(Outcome::Completed);
    }
}

rouse_sdk::export_provider!(Patient);
"#;

#[test]
fn a_provider_signals_its_processes_and_outlives_them() {
    let rouse = Rouse::start();
    project(&rouse, "patient", |_| PATIENT.into());
    author(&rouse, &["add", "patient"]).ok();
    let thread = rouse.thread_on("patient", None);
    for (word, answer) in
        [("int", "turn 1 ended with Some(7)"), ("term", "turn 2 ended with Some(8)")]
    {
        let line = format!(
            "trap 'exit 7' INT; trap 'exit 8' TERM; echo {word}; while :; do sleep 1; done"
        );
        assert_eq!(thread.send(&line).await_answer(), answer);
    }
    let failure = thread.send("write").await_failure();
    assert!(failure.message.contains("it wrote to its agent when none was running"), "{failure:?}");
}

#[test]
fn the_http_example_drives_the_real_opencode() {
    let lab = crate::agents::Lab::start(&[crate::agents::OPENCODE]);
    let example = include_str!("../../examples/opencode-provider/src/lib.rs");
    project(&lab, "opencode-http", |_| example.into());
    author(&lab, &["add", "opencode-http"]).ok();
    let thread = lab.thread("opencode-http");

    let run = thread.send("marmalade\n% run touch yes; echo made\n% run touch no\n% say done");
    assert_eq!(thread.await_request().command.as_deref(), Some("touch yes; echo made"));
    thread.decide(Decision::Accept);
    thread.decide(Decision::Decline);
    assert_eq!(run.await_answer(), "done");
    assert_eq!(["yes", "no"].map(|name| lab.work().join(name).exists()), [true, false]);

    let run = thread.send("% say wait\n% wait never");
    lab.await_gate("never");
    run.interrupt().unwrap();
    run.await_status(Status::Interrupted);
    let failure = thread.send("% refuse login").await_failure();
    assert_eq!(failure.class, rouse_api::FailureClass::NotLoggedIn, "{failure:?}");

    lab.restart(crate::harness::Signal::KILL);
    assert_eq!(thread.send("% knows marmalade").await_answer(), "yes");
}
