//! The config and the plugins that it names.

use insta::assert_snapshot;
use rouse_api::method::GetStatus;

use super::NEWEST_FIRST;
use crate::cli::doctor;
use crate::frozen_wit::fixtures::*;
use crate::harness::{Rouse, Verdict, until, until_eq, until_some};

fn config_error(rouse: &Rouse) -> Option<String> {
    rouse.call(&GetStatus {}).config_error
}

#[test]
fn a_bad_config_is_fatal_at_start_and_names_its_line() {
    let rouse = Rouse::unstarted();
    rouse.save("config.toml", "[policies.settings.batch]\n\nmax_wait_ms = 'soon'\n");
    assert_snapshot!(rouse.run("serve"), @r#"
    $ rouse serve
    ! error: [ROOT]/home/config.toml, line 3: `policies.settings.batch`: `max_wait_ms`: invalid type: string "soon", expected u64
    [exit 1]
    "#);
    assert_snapshot!(doctor(&rouse), @r#"
    $ rouse doctor
    problem  daemon      the daemon can't start: [ROOT]/home/config.toml, line 3: `policies.settings.batch`: `max_wait_ms`: invalid type: string "soon", expected u64
                         hint: `rouse daemon log` may say more
    problem  config      [ROOT]/home/config.toml, line 3: `policies.settings.batch`: `max_wait_ms`: invalid type: string "soon", expected u64
                         hint: fix the file and save it
    ok       store       none yet
    [the disk's free space]
    ok       socket      [ROOT]/home/rouse.sock
    ok       git         version [VERSION]
    warning  service     not installed, so after a reboot work waits for your next command
                         hint: `rouse daemon install`
    warning  agents      not checked, nor plugins: that takes the daemon
    ! 2 problems found.
    [exit 5]
    "#);
}

#[test]
fn new_settings_apply_to_a_live_turn_and_bad_ones_leave_the_last_good() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let (_, turn) = thread.begin("work");
    let verdict = || thread.verdict(turn.ask_to_run("make"));
    rouse.configure("[policies.settings.rules]\nallow_commands = ['make']");
    until_eq("the verdict", Verdict::Allowed, verdict);

    rouse.configure("[policies.settings.rules]\nallow_comands = ['make']");
    let error = until_some("the config to be refused", || config_error(&rouse));
    assert!(error.contains("line 5: ") && error.contains("allow_comands"), "{error}");
    assert_eq!(verdict(), Verdict::Allowed);

    rouse.configure("");
    until("the error to clear", || config_error(&rouse).is_none());
    assert_eq!(verdict(), Verdict::Asked);
}

#[test]
fn a_config_that_names_a_policy_takes_effect_when_its_file_arrives() {
    let rouse = Rouse::start();
    let thread = rouse.replay("echo");
    thread.hold();
    let _ = ["a", "b"].map(|text| thread.send(text));
    rouse.configure("[policies]\nordering = 'mine'");
    let error = until_some("the config to be refused", || config_error(&rouse));
    assert!(error.contains("no ordering policy `mine`"), "{error}");

    install(&rouse, "policies/mine.rhai", NEWEST_FIRST);
    assert_eq!(config_error(&rouse), None);
    until_eq("the queue", ["b", "a"], || queued(&thread));
}

#[test]
fn a_policy_that_refused_its_settings_loads_when_they_are_mended() {
    let rouse = Rouse::with_config("[policies.settings.mine]\nbad = 1");
    rouse.save("policies/mine.wasm", &*POLICY);
    assert!(await_error(&rouse, "mine").contains("line 5: "));
    rouse.configure("[policies.settings.mine]\ngood = 1");
    await_version(&rouse, "mine", &*POLICY);
    assert_eq!(config_error(&rouse), None);
}

#[test]
fn a_version_that_lacks_the_kind_that_the_config_needs_is_refused() {
    let rouse = Rouse::unstarted();
    rouse.configure("[policies]\nordering = 'mine'");
    rouse.save("policies/mine.rhai", NEWEST_FIRST);
    rouse.boot();
    let thread = held_queue(&rouse, "mine", &["a", "b"]);
    rouse.save("policies/mine.rhai", r#"fn approve(request, ctx) { ask("why not") }"#);
    assert!(await_error(&rouse, "mine").contains("it is for approval, not ordering"));
    assert_eq!(queued(&thread), ["b", "a"]);
    assert_eq!(config_error(&rouse), None);
}

#[test]
fn a_providers_variables_reach_its_next_agent_and_no_file_of_the_daemon() {
    let rouse = Rouse::with_config("env = { FROM_TABLE = 'secret-one' }\nenv_file = 'keys.env'");
    rouse.save("keys.env", "FROM_FILE=secret-two\n");
    let (run, turn) = rouse.thread().begin("work");
    let env = turn.agent.env();
    assert_eq!([&env["FROM_TABLE"], &env["FROM_FILE"]], ["secret-one", "secret-two"]);
    turn.finish("done");
    run.await_answer();

    rouse.save("keys.env", "FROM_FILE='secret-three\n");
    let failure = rouse.thread().send("work").await_failure();
    assert!(failure.message.contains("keys.env is refused: line 1"), "{failure:?}");
    rouse.configure("env = { FROM_TABLE = secret-four }");
    until_some("the config to be refused", || config_error(&rouse));

    rouse.assert_never_written("secret-");
}
