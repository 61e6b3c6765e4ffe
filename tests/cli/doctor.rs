use insta::assert_snapshot;
use serde_json::Value;

use super::doctor;
use crate::harness::{Rouse, until};

/// The exit status, and the checks that found a problem.
fn problems(rouse: &Rouse) -> (i32, Vec<String>) {
    let output = rouse.run("doctor --json");
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    let checks = report["checks"].as_array().unwrap().iter();
    let problems = checks.filter(|check| check["status"] == "problem");
    (output.code.unwrap(), problems.map(|check| check["check"].as_str().unwrap().into()).collect())
}

#[test]
fn doctor_tries_each_agents_handshake() {
    let rouse = Rouse::start();
    assert_snapshot!(doctor(&rouse), @"
    $ rouse doctor
    ok       daemon      version [VERSION], process [PID]
    ok       config      [ROOT]/home/config.toml
    ok       store       [SIZE] in [ROOT]/home/state.redb
    [the disk's free space]
    ok       socket      [ROOT]/home/rouse.sock
    ok       git         version [VERSION]
    warning  service     not installed, so after a reboot work waits for your next command
                         hint: `rouse daemon install`
    ok       plugins     [N] plugins ready
    ok       fake        version unknown, and its handshake works
    ! No problems found.
    [exit 0]
    ");
    assert!(rouse.agents.prompts().is_empty());

    rouse.fake_program("broken", "echo 'please log in first' >&2; exit 1");
    let provider = |name| format!("[providers.{name}]\nplugin = \"acp\"\ncommand = [\"{name}\"]\n");
    rouse.configure(&(provider("absent") + &provider("broken")));
    until("the config to load", || problems(&rouse) == (1, vec!["absent".into(), "broken".into()]));
    assert_snapshot!(doctor(&rouse), @"
    $ rouse doctor
    ok       daemon      version [VERSION], process [PID]
    ok       config      [ROOT]/home/config.toml
    ok       store       [SIZE] in [ROOT]/home/state.redb
    [the disk's free space]
    ok       socket      [ROOT]/home/rouse.sock
    ok       git         version [VERSION]
    warning  service     not installed, so after a reboot work waits for your next command
                         hint: `rouse daemon install`
    ok       plugins     [N] plugins ready
    problem  absent      The agent's command `absent` is not on the PATH ([ROOT]/bin). Install it, or give its full path as the provider's `command` in the config.
                         hint: try it by hand: `absent`
    problem  broken      The agent broken exited with status 1. Check it with `rouse doctor`, or send the message again.
                         Its standard error ended with:
                         please log in first
                         hint: try it by hand: `broken`
    ok       fake        version unknown, and its handshake works
    ! 2 problems found.
    [exit 1]
    ");
}

#[test]
fn doctor_finds_a_refused_config_and_a_broken_policy() {
    let rouse = Rouse::start();
    rouse.configure("[limits]\nmax_runing = 3");
    rouse.save("policies/mine.wasm", "not wasm");
    until("both to be refused", || {
        problems(&rouse) == (1, vec!["config".into(), "plugins".into()])
    });
    assert_snapshot!(doctor(&rouse), @"
    $ rouse doctor
    ok       daemon      version [VERSION], process [PID]
    problem  config      [ROOT]/home/config.toml, line 5: `limits.max_runing`: unknown key `max_runing`, expected one of `interrupt_grace_ms`, `max_depth`, `max_idle_agents`, `max_open_tasks`, `max_queue`, `max_running`, `max_silence_ms`, `max_unattended_wakes`, `max_wake_delay_ms`, `start_timeout_ms`
                         hint: fix the file and save it
    ok       store       [SIZE] in [ROOT]/home/state.redb
    [the disk's free space]
    ok       socket      [ROOT]/home/rouse.sock
    ok       git         version [VERSION]
    warning  service     not installed, so after a reboot work waits for your next command
                         hint: `rouse daemon install`
    problem  plugins     mine: it is not a Wasm component: `rouse plugin build` makes one
                         hint: fix or remove [ROOT]/home/policies/mine.wasm
    ok       fake        version unknown, and its handshake works
    ! 2 problems found.
    [exit 1]
    ");
}

#[test]
fn doctor_is_of_use_when_the_daemon_cannot_start() {
    let rouse = Rouse::unstarted();
    rouse.save("config.toml", "[limits]\nmax_runing = 3\n");
    assert_eq!(problems(&rouse), (5, vec!["daemon".into(), "config".into()]));
    assert_snapshot!(doctor(&rouse), @"
    $ rouse doctor
    problem  daemon      the daemon can't start: [ROOT]/home/config.toml, line 2: `limits.max_runing`: unknown key `max_runing`, expected one of `interrupt_grace_ms`, `max_depth`, `max_idle_agents`, `max_open_tasks`, `max_queue`, `max_running`, `max_silence_ms`, `max_unattended_wakes`, `max_wake_delay_ms`, `start_timeout_ms`
                         hint: `rouse daemon log` may say more
    problem  config      [ROOT]/home/config.toml, line 2: `limits.max_runing`: unknown key `max_runing`, expected one of `interrupt_grace_ms`, `max_depth`, `max_idle_agents`, `max_open_tasks`, `max_queue`, `max_running`, `max_silence_ms`, `max_unattended_wakes`, `max_wake_delay_ms`, `start_timeout_ms`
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
    ");

    rouse.save("config.toml", "");
    rouse.save("state.redb", "not a store".repeat(1_000));
    assert_eq!(problems(&rouse).0, 5);
    assert_snapshot!(doctor(&rouse), @"
    $ rouse doctor
    problem  daemon      the daemon can't start: can't open the store [ROOT]/home/state.redb: I/O error: Not a redb database: magic number mismatch
                         hint: if it is damaged, move it and its .journal away, and put a backup in its place or start afresh
    ok       config      [ROOT]/home/config.toml
    warning  store       [ROOT]/home/state.redb is there, but no daemon has opened it
    [the disk's free space]
    ok       socket      [ROOT]/home/rouse.sock
    ok       git         version [VERSION]
    warning  service     not installed, so after a reboot work waits for your next command
                         hint: `rouse daemon install`
    warning  agents      not checked, nor plugins: that takes the daemon
    ! 1 problem found.
    [exit 5]
    ");
}
