use insta::assert_snapshot;
use rouse_api::method::Threads;
use rouse_api::{Accepted, MAX_TEXT_BYTES, RuntimeMode, Settled, Status};
use serde_json::{Value, json};

use super::ECHO;
use crate::harness::{Rouse, until};

#[test]
fn run_starts_the_daemon_and_prints_the_answer_alone() {
    let rouse = Rouse::unstarted();
    let args = ["run", "-", "--agent", "replay", "--model", "echo"];
    assert_eq!(
        rouse.cli_with_input(&args, "Fix the login\nplease\n").ok(),
        "Fix the login\nplease\n"
    );

    let [made] = &rouse.run("ls --json").json::<Threads>().threads[..] else { panic!() };
    assert_eq!(made.thread.title.as_deref(), Some("Fix the login"));
    assert_eq!(made.thread.name, "fix-the-login");
}

#[test]
fn new_and_set_pass_every_setting_on() {
    let rouse = Rouse::start();
    let settings =
        "--mode read-only --budget 1.5k --ordering fifo --delivery batch --instructions terse";
    assert_eq!(rouse.run(&format!("new -C .. --name job {ECHO} {settings}")).ok(), "job\n");
    let thread = rouse.find("job").view().thread;
    assert_eq!((thread.runtime_mode, thread.token_budget), (RuntimeMode::ReadOnly, Some(1_500)));
    assert_eq!(
        json!(thread.policies),
        json!({"ordering": "fifo", "delivery": "batch", "approval": null})
    );
    assert_eq!(thread.instructions.as_deref(), Some("terse"));
    assert_eq!(rouse.run("path job").ok().trim_end(), rouse.root().to_str().unwrap());

    rouse.run("set job --mode full-access --budget 0 --ordering= --title Nightly").ok();
    let thread = rouse.find("job").view().thread;
    assert_eq!((thread.runtime_mode, thread.token_budget), (RuntimeMode::FullAccess, None));
    assert_eq!(
        json!(thread.policies),
        json!({"ordering": null, "delivery": "batch", "approval": null})
    );
    assert_eq!(thread.title.as_deref(), Some("Nightly"));
}

#[test]
fn agents_get_the_callers_path_and_not_the_daemons() {
    let rouse = Rouse::start();
    let path = format!("{}:/the/callers/own", rouse.bin().display());
    rouse.set_env("PATH", &path);
    rouse.run("new hello").ok();
    let agent = rouse.agents.turn("hello").agent.pid;
    let environment = std::fs::read_to_string(format!("/proc/{agent}/environ")).unwrap();
    assert!(environment.split('\0').any(|entry| entry == format!("PATH={path}")), "{environment}");
}

#[test]
fn the_agent_must_be_named_unless_there_is_just_one() {
    let rouse = Rouse::unstarted();
    assert_snapshot!(rouse.run("new"), @"
    $ rouse new
    ! error: no agent was found on the PATH or in the config
    ! hint: install one, or try Rouse for free with `--agent replay`
    [exit 3]
    ");

    rouse.configure(&rouse.agents.provider("other"));
    until("the config to load", || rouse.run("new").code == Some(2));
    assert_snapshot!(rouse.run("new"), @"
    $ rouse new
    ! error: there are several agents: fake, other
    ! hint: choose one with --agent, or set ROUSE_AGENT
    [exit 2]
    ");

    rouse.set_env("ROUSE_AGENT", "other");
    let name = rouse.run("new").ok();
    assert_eq!(rouse.find(name.trim()).view().thread.model_selection.instance_id, "other");
}

#[test]
fn bad_input_names_its_cause_and_leaves_no_thread() {
    let rouse = Rouse::start();
    let piped = |input: &[u8]| rouse.cli_with_input(&["new", "-"], input);
    assert_snapshot!(piped(b" \n"), @"
    $ rouse new -
    ! error: the text is empty
    [exit 2]
    ");
    assert_snapshot!(piped(b"caf\xe9"), @"
    $ rouse new -
    ! error: the text is not UTF-8, from byte 3 on
    ! hint: convert it with `iconv`, or tell the agent where the file is
    [exit 2]
    ");
    assert_snapshot!(piped(&vec![b'x'; MAX_TEXT_BYTES + 1]), @"
    $ rouse new -
    ! error: The text is over the limit of 1 MiB.
    ! hint: put it in a file, and tell the agent where that is
    [exit 3]
    ");
    assert_snapshot!(rouse.run("new hi --budget lots"), @"
    $ rouse new hi --budget lots
    ! error: invalid value 'lots' for '--budget <TOKENS>': give a number such as 20000, 500k or 1.5M
    !
    ! For more information, try '--help'.
    [exit 2]
    ");
    assert_snapshot!(rouse.run("new hi --mode wild"), @"
    $ rouse new hi --mode wild
    ! error: invalid value 'wild' for '--mode <MODE>'
    !   [possible values: read-only, approval-required, auto-accept-edits, full-access]
    !
    ! For more information, try '--help'.
    [exit 2]
    ");
    assert_snapshot!(rouse.run("new hi --agent nobody"), @"
    $ rouse new hi --agent nobody
    ! error: There is no provider `nobody`.
    ! hint: Check the name, or add [providers.nobody] to [ROOT]/home/config.toml. Available providers: fake, replay.
    [exit 3]
    ");
    assert_snapshot!(rouse.run("new hi --ordering nothing"), @"
    $ rouse new hi --ordering nothing
    ! error: There is no ordering policy `nothing`.
    ! hint: To continue, choose one of fair, fifo, results-first, or add a file to [ROOT]/home/policies.
    [exit 3]
    ");
    assert_snapshot!(rouse.run("new hi -C nowhere"), @"
    $ rouse new hi -C nowhere
    ! error: can't enter the directory nowhere: No such file or directory (os error 2)
    ! hint: give -C a directory that exists
    [exit 3]
    ");
    assert_snapshot!(rouse.run("send"), @"
    $ rouse send
    ! error: the following required arguments were not provided:
    !   <THREAD>
    !   <TEXT>
    !
    ! Usage: rouse send <THREAD> <TEXT>
    !
    ! For more information, try '--help'.
    [exit 2]
    ");
    assert_snapshot!(rouse.run("send job hi --timeout 1"), @"
    $ rouse send job hi --timeout 1
    ! error: the following required arguments were not provided:
    !   --wait
    !
    ! Usage: rouse send --wait --timeout <SECONDS> <THREAD> <TEXT>
    !
    ! For more information, try '--help'.
    [exit 2]
    ");
    assert_snapshot!(rouse.run("set job"), @"
    $ rouse set job
    ! error: nothing to set
    ! hint: `rouse set --help` lists what can be
    [exit 2]
    ");
    assert_eq!(rouse.run("ls --all").ok(), "");
}

#[test]
fn stop_with_turn_ends_the_turn_alone() {
    let rouse = Rouse::start();
    let thread = rouse.named("job");
    assert_snapshot!(rouse.run("stop job --turn"), @"
    $ rouse stop job --turn
    ! error: job has no live turn.
    ! hint: `rouse stop job` stops its tasks and its queue too
    [exit 3]
    ");
    let (first, _) = thread.begin("first");
    thread.send("second");
    thread.send("third");

    rouse.run("stop job --turn").ok();
    first.await_status(Status::Interrupted);
    let second = rouse.agents.turn("second");
    rouse.run("stop job").ok();
    second.await_cancel();
    assert_snapshot!(rouse.run("wait job"), @"
    $ rouse wait job
    ! job is held: it was stopped.
    ! hint: rouse resume job
    [exit 4]
    ");
}

#[test]
fn settling_and_archiving_can_be_undone_and_deleting_needs_a_yes() {
    let rouse = Rouse::start();
    let thread = rouse.named("job");
    assert!(rouse.run("settle job --json").json::<Accepted>().sequence > 0);
    assert_eq!(thread.view().thread.settled_override, Some(Settled::Settled));
    rouse.run("unsettle job").ok();
    assert_eq!(thread.view().thread.settled_override, Some(Settled::Active));

    assert_snapshot!(rouse.run("archive job missing"), @"
    $ rouse archive job missing
    ! error: There is no thread missing.
    ! hint: `rouse ls` lists the threads
    [exit 3]
    ");
    assert_snapshot!(rouse.run("ls"), @"
    $ rouse ls
    NAME  AGENT  STATE  QUEUED  TOKENS  AGE  PROJECT  CHANGE  LAST
    job   fake   idle   0       0       now  work
    [exit 0]
    ");
    rouse.run("archive job").ok();
    assert_eq!(rouse.run("ls").ok(), "");
    assert_snapshot!(rouse.run("ls --all"), @"
    $ rouse ls --all
    NAME  AGENT  STATE     QUEUED  TOKENS  AGE  PROJECT  CHANGE  LAST
    job   fake   archived  0       0       now  work
    [exit 0]
    ");
    assert_snapshot!(rouse.run("send job hi"), @"
    $ rouse send job hi
    ! error: job is archived.
    ! hint: `rouse unarchive th1` lets it take messages again
    [exit 3]
    ");
    rouse.run("unarchive job").ok();

    assert_snapshot!(rouse.run("delete job"), @"
    $ rouse delete job
    ! error: deleting job can't be undone, and there is nobody to ask
    ! hint: add --yes, or keep the records with `rouse archive`
    [exit 4]
    ");
    rouse.run("delete job --yes").ok();
    assert_eq!(rouse.run("ls --all").ok(), "");
}

#[test]
fn api_makes_a_raw_call() {
    let rouse = Rouse::start();
    assert_eq!(rouse.run("api server.status").json::<Value>()["pid"], rouse.pid());
    assert_snapshot!(rouse.run("api no.such"), @r#"
    $ rouse api no.such
    ! error: There is no method "no.such". `rpc.discover` lists them.
    [exit 2]
    "#);
    assert_snapshot!(rouse.run("api server.status {oops"), @r#"
    $ rouse api server.status {oops
    ! error: the params are not JSON: key must be a string at line 1 column 2
    ! hint: quote them for the shell, as in '{"threadId": "t1"}'
    [exit 2]
    "#);

    let events = rouse.run_in_background(r#"api orchestration.subscribe {"afterSequence":0}"#);
    rouse.named("job");
    until("the event", || events.stdout().contains("thread.created"));
}
