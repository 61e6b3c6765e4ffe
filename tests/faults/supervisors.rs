//! Turns that outlive the daemon, and supervisors that fail.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use rouse_api::AttemptReason::{Initial, Recovery};
use rouse_api::method::{GetStatus, ListProviders, RestartServer};
use rouse_api::{Client, Decision, RefusalCode, Role, Status};
use rouse_os::socket;
use serde_json::json;

use crate::frozen_wit::fixtures::{PROVIDER, install, patched};
use crate::harness::{
    ROUSE, Rouse, Run, Running, Signal, TIMEOUT, Turn, Verdict, is_alive, request, signal,
    supervisor_of, until, until_eq,
};

const KEEP: &str = "[recovery]\nkeep_agents_ms = 60000";

fn reasons(run: &Run) -> Vec<rouse_api::AttemptReason> {
    run.attempts().iter().map(|attempt| attempt.reason).collect()
}

fn sockets(rouse: &Rouse) -> Vec<PathBuf> {
    rouse.files().supervisors().read_dir().unwrap().map(|it| it.unwrap().path()).collect()
}

/// A variable of the MCP server that the turn's agent was given.
fn mcp_variable(turn: &Turn, name: &str) -> String {
    let session = turn.agent.received("session/new").remove(0);
    let variables = session["mcpServers"][0]["env"].as_array().unwrap();
    variables.iter().find(|it| it["name"] == name).unwrap()["value"].as_str().unwrap().into()
}

fn tool_socket(turn: &Turn) -> UnixStream {
    let stream = socket::connect(mcp_variable(turn, "ROUSE_SOCKET").as_ref()).unwrap();
    stream.set_read_timeout(Some(*TIMEOUT)).unwrap();
    stream
}

#[test]
fn restarts_under_a_streaming_agent_lose_and_double_nothing() {
    let rouse = Rouse::start();
    let (thread, pid) = (rouse.thread(), rouse.pid());
    let (run, turn) = thread.begin("count");
    let ask = turn.ask_to_run("make");
    let request = thread.await_request();
    let mut said = String::new();
    for _ in 0..3 {
        let restart = rouse.run_in_background("daemon restart");
        until("the restart", || {
            let word = format!("{} ", said.len());
            turn.say(&word);
            said += &word;
            !is_alive(restart.pid())
        });
        restart.finish().ok();
    }
    thread.respond(&request.id, Decision::Accept).unwrap();
    assert_eq!(ask.verdict(), Verdict::Allowed);
    turn.finish("end");

    assert_eq!(run.await_answer(), said + "end");
    assert_eq!(thread.view().messages.iter().filter(|it| it.role == Role::Assistant).count(), 1);
    assert_eq!((reasons(&run), rouse.agents.prompts().len(), rouse.pid()), (vec![Initial], 1, pid));
    rouse.assert_orderly_history();
}

#[test]
fn a_restart_executes_the_new_program_and_keeps_an_idle_agent() {
    let rouse = Rouse::unstarted();
    rouse.configure("");
    rouse.agents.behave(|agents| agents.cannot_resume = true);
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = dir.path().join("rouse");
    fs::hard_link(ROUSE, &program).unwrap();
    let run = |args: &[&str]| Running::spawn(rouse.program(&program).args(args)).finish().ok();
    run(&["daemon", "start"]);
    let thread = rouse.thread();
    let (first, turn) = thread.begin("first");
    turn.finish("done");
    first.await_answer();
    let supervisor = supervisor_of(turn.agent.pid);

    fs::remove_file(&program).unwrap();
    Running::spawn(std::process::Command::new("cp").arg(ROUSE).arg(&program)).finish().ok();
    run(&["daemon", "restart"]);
    let running = fs::metadata(format!("/proc/{}/exe", rouse.pid())).unwrap();
    assert_eq!(running.ino(), program.metadata().unwrap().ino());
    let (_, next) = thread.begin("second");
    assert_eq!(next.agent.pid, turn.agent.pid);
    next.tool("capabilities", json!({})).unwrap();

    next.crash();
    let entry = PathBuf::from(format!("/proc/{supervisor}"));
    until("the old supervisor to be reaped", || !entry.exists());
    assert_eq!(sockets(&rouse), Vec::<PathBuf>::new());
}

#[test]
fn a_restart_into_what_is_no_program_is_refused() {
    let rouse = Rouse::start();
    for program in ["rouse", "/no/such/rouse"] {
        let request = RestartServer { program: Some(program.into()), ..RestartServer::default() };
        assert_eq!(rouse.try_call(&request).unwrap_err().code, RefusalCode::InvalidValue);
    }
}

#[test]
fn a_tool_call_waits_for_the_next_daemon_and_acts_once() {
    let rouse = Rouse::with_config(KEEP);
    let lead = rouse.thread();
    let (_, turn) = lead.begin("plan");
    std::thread::scope(|scope| {
        let arguments = json!({"task": "review", "mode": "wait"});
        let waiting = scope.spawn(|| turn.tool("delegate_task", arguments));
        let child = rouse.agents.turn("review");
        rouse.run("daemon restart").ok();
        rouse.shut_down(Signal::KILL);
        child.finish("two findings");
        rouse.boot();
        assert_eq!(waiting.join().unwrap().unwrap()["result"], "two findings");

        let (token, mut client) = (mcp_variable(&turn, "ROUSE_TOKEN"), tool_socket(&turn));
        rouse.shut_down(Signal::KILL);
        let params = json!({"token": token, "name": "capabilities", "arguments": {}});
        writeln!(client, "{}", request(1, "tool.call", params)).unwrap();
        rouse.boot();
        let answer = BufReader::new(client).lines().next().unwrap().unwrap();
        assert!(answer.contains(r#""isError":false"#), "{answer}");
    });
    turn.finish("done");
    lead.await_idle();
    assert_eq!((lead.view().tasks.len(), rouse.agents.prompts().len()), (1, 2));
    rouse.shut_down(Signal::TERM);
}

#[test]
fn a_tool_call_that_waits_for_a_person_keeps_its_request() {
    let rouse = Rouse::unstarted();
    rouse.save("policies/careful.rhai", r#"fn approve_tool(call, ctx) { require_person("ask") }"#);
    rouse.configure("[policies]\napproval = 'careful'");
    rouse.boot();
    let lead = rouse.thread();
    let (_, turn) = lead.begin("plan");
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| turn.tool("delegate_task", json!({"task": "review"})));
        let request = lead.await_request();
        rouse.run("daemon restart").ok();
        lead.respond(&request.id, Decision::Accept).unwrap();
        waiting.join().unwrap().unwrap();
    });
    let view = lead.view();
    assert_eq!((view.runtime_requests.len(), view.tasks.len()), (1, 1));
}

#[test]
fn agents_end_if_no_daemon_is_back_in_time() {
    let rouse = Rouse::with_config("[recovery]\nkeep_agents_ms = 200");
    let (run, turn) = rouse.thread().begin("work");
    rouse.shut_down(Signal::KILL);
    until("the agent to end", || !turn.agent.is_alive());
    rouse.boot();
    rouse.agents.turn_after(&turn).finish("done");
    assert_eq!((run.await_answer(), reasons(&run)), ("done".into(), vec![Initial, Recovery]));
}

#[test]
fn a_stop_ends_agents_that_a_crash_would_keep() {
    let rouse = Rouse::with_config(KEEP);
    let (_, turn) = rouse.thread().begin("work");
    rouse.run("daemon stop").ok();
    until("the agent to end", || !turn.agent.is_alive());

    rouse.shut_down(Signal::TERM);
    rouse.boot();
    let turn = rouse.agents.turn_after(&turn);
    rouse.shut_down(Signal::KILL);
    rouse.run("daemon stop").ok();
    assert!(!turn.agent.is_alive());
}

#[test]
fn a_supervisor_that_is_killed_takes_its_agent_and_its_turn_is_continued() {
    let rouse = Rouse::start();
    let (run, turn) = rouse.thread().begin("work");
    signal(supervisor_of(turn.agent.pid), Signal::TERM);
    rouse.agents.turn_after(&turn).finish("done");
    assert_eq!((run.await_answer(), reasons(&run)), ("done".into(), vec![Initial, Recovery]));
    until("the agent to end", || !turn.agent.is_alive());
    until_eq("the sockets", 1, || sockets(&rouse).len());
}

#[test]
fn a_stream_that_says_hello_after_a_later_one_is_dropped() {
    let rouse = Rouse::with_config(KEEP);
    let (run, turn) = rouse.thread().begin("work");
    let mut slow = socket::connect(&sockets(&rouse)[0]).unwrap();
    rouse.restart(Signal::KILL);
    turn.say("still ");
    until_eq("the answer", "still ", || run.answer());
    let hello =
        rouse_link::Hello { last_batch: 0, last_instruction: 0, settings: Default::default() };
    writeln!(slow, "{}", json!(rouse_link::Down::Hello(hello))).unwrap();
    let _ = std::io::copy(&mut slow, &mut std::io::sink());
    turn.finish("here");
    assert_eq!((run.await_answer(), reasons(&run)), ("still here".into(), vec![Initial]));
    rouse.shut_down(Signal::TERM);
}

/// Kills the daemon in mid-turn, and puts the test in the place of the turn's supervisor. Returns
/// the next daemon's first frames, once `lines` have made it send `Quit`.
fn impersonate(rouse: &Rouse, agent: u32, lines: &str) -> Vec<String> {
    let (path, supervisor) = (sockets(rouse).remove(0), supervisor_of(agent));
    rouse.shut_down(Signal::KILL);
    until("the supervisor to end", || !is_alive(supervisor));
    let listener = socket::bind(&path).unwrap();
    let frames = |mut stream: UnixStream| {
        stream.set_read_timeout(Some(*TIMEOUT)).unwrap();
        let _ = stream.write_all(lines.as_bytes());
        let mut frames = Vec::new();
        for frame in BufReader::new(stream).lines().map_while(Result::ok) {
            frames.push(frame);
            if frames.last().unwrap() == r#""Quit""# {
                return Some(frames);
            }
        }
        // This was the daemon's look at which supervisors live.
        None
    };
    rouse.spawn();
    let frames = listener.incoming().find_map(|stream| frames(stream.unwrap())).unwrap();
    until("the daemon", || rouse.try_client().is_ok_and(|mut it| it.call(&GetStatus {}).is_ok()));
    frames
}

#[test]
fn a_supervisor_that_is_too_old_is_told_to_quit_and_its_turn_is_continued() {
    let rouse = Rouse::start();
    let (run, turn) = rouse.thread().begin("work");
    let frames = impersonate(&rouse, turn.agent.pid, "{\"Greeting\":{\"protocol\":0}}\n");
    assert_eq!(frames, [r#""Quit""#]);
    rouse.agents.turn_after(&turn).finish("done");
    assert_eq!((run.await_answer(), reasons(&run)), ("done".into(), vec![Initial, Recovery]));
}

#[test]
fn a_supervisor_that_breaks_the_protocol_fails_only_its_own_turn() {
    let rouse = Rouse::start();
    let turn = json!({"Prompted": {"run": 7, "attempt": 1}});
    for (frame, cause) in [
        (json!("Nonsense"), "can't be read"),
        (json!({"Log": ["Info", "x".repeat(20_000)]}), "more than the protocol allows"),
        (json!({"Batch": {"number": 99, "acknowledged": 0, "reports": []}}), "skipped a batch"),
        (json!({"Call": [1, {"Handover": turn}]}), "was not starting"),
    ] {
        let (run, turn) = rouse.thread().begin("work");
        let greeting = json!({"Greeting": {"protocol": rouse_link::PROTOCOL}});
        let before = sockets(&rouse);
        impersonate(&rouse, turn.agent.pid, &format!("{greeting}\n{frame}\n"));
        assert!(run.await_failure().message.contains(cause), "{:?}", run.get());
        fs::remove_file(&before[0]).unwrap();
    }
}

#[test]
fn an_agents_socket_has_only_its_own_tools() {
    let rouse = Rouse::start();
    let mut client = Client::from(tool_socket(&rouse.thread().begin("work").1));
    assert!(client.call(&GetStatus {}).unwrap_err().to_string().contains("only `tool.call`"));
    let (token, name) = ("made-up".into(), "capabilities".into());
    let call = rouse_api::method::CallTool { token, name, arguments: json!({}) };
    assert!(client.call(&call).unwrap_err().to_string().contains("no live agent"));
}

#[test]
fn a_new_plugin_reaches_a_live_supervisor_over_its_link_if_the_cache_lacks_it() {
    let rouse = Rouse::start();
    install(&rouse, "plugins/own.wasm", &*PROVIDER);
    rouse.configure("[providers.own]\nplugin = 'own'\ncommand = ['cat']");
    let providers = || rouse.call(&ListProviders::default()).providers;
    until("the provider", || providers().iter().any(|it| it.name == "own"));
    let thread = rouse.thread_on("own", None);
    assert_eq!(thread.send("one").await_answer(), "edition A heard one");
    let before = sockets(&rouse);

    install(&rouse, "plugins/own.wasm", patched(&PROVIDER, "edition A", "edition B"));
    for file in rouse.files().cache().read_dir().unwrap() {
        // Folders stay.
        let _ = fs::remove_file(file.unwrap().path());
    }
    assert_eq!(thread.send("two").await_answer(), "edition B heard one two");
    assert_eq!((before.len(), sockets(&rouse)), (1, before));
}

/// Waits until a new message has to wait for the drain.
fn await_drain(rouse: &Rouse) {
    let probe = rouse.replay("echo");
    until("the drain to begin", || {
        probe.send("meanwhile");
        probe.explain().summary.contains("draining")
    });
}

#[test]
fn a_drain_fails_if_turns_outlive_its_daemon() {
    let rouse = Rouse::with_config(KEEP);
    let (_, turn) = rouse.thread().begin("work");
    let drain = rouse.run_in_background("daemon stop --drain");
    await_drain(&rouse);
    rouse.run("daemon restart").ok();
    assert!(drain.finish().fails(5).contains("before its turns had ended"));

    rouse.shut_down(Signal::KILL);
    assert!(rouse.run("daemon stop --drain").fails(5).contains("still working"));
    assert!(turn.agent.is_alive());
    rouse.run("daemon stop").ok();
}

#[test]
fn a_drain_lets_live_turns_end_and_starts_no_other() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let (run, turn) = thread.begin("work");
    let queued = thread.send("later");
    let drain = rouse.run_in_background("daemon stop --drain");
    await_drain(&rouse);
    turn.finish("done");
    drain.finish().ok();
    assert!(rouse.shut_down(Signal::TERM).success());
    assert_eq!((turn.agent.is_alive(), rouse.agents.prompts().len()), (false, 1));

    rouse.boot();
    assert_eq!((run.status(), reasons(&run)), (Status::Completed, vec![Initial]));
    rouse.agents.turn("later").finish("done");
    queued.await_answer();
}
