//! Finding, starting and losing the daemon. A fake one has the faults that a real one rarely has.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex};

use insta::assert_snapshot;
use rouse_api::method::{ServerStatus, Threads};
use serde_json::{Value, json};

use super::{ECHO, doctor};
use crate::harness::{Rouse, is_alive};

/// Answers at the socket until it is dropped. `on_command` gives a reply, or none to hang up.
struct FakeDaemon<'a> {
    rouse: &'a Rouse,
    command_ids: Arc<Mutex<Vec<Value>>>,
}

impl<'a> FakeDaemon<'a> {
    fn new(
        rouse: &'a Rouse,
        version: &'static str,
        on_command: fn(usize) -> Option<Value>,
    ) -> Self {
        let listener = UnixListener::bind(rouse.files().socket()).unwrap();
        let command_ids = Arc::new(Mutex::new(Vec::new()));
        let seen = command_ids.clone();
        let answer = move |request: &Value| match request["method"].as_str()? {
            "server.status" => {
                Some(json!({"result": {"version": version, "pid": 0, "sequence": 0}}))
            }
            "orchestration.resolveThread" => Some(json!({"result": {
                "id": "t", "name": "job", "cwd": "/", "projectId": "/", "policies": {}, "tokens": 0,
                "modelSelection": {"instanceId": "replay"}, "runtimeMode": "read-only",
                "isolation": "shared", "createdAt": "2026-01-01T00:00:00Z",
            }})),
            _ => {
                let mut seen = seen.lock().unwrap();
                seen.push(request["params"]["commandId"].clone());
                on_command(seen.len())
            }
        };
        std::thread::spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                for line in BufReader::new(&stream).lines().map_while(Result::ok) {
                    let request: Value = serde_json::from_str(&line).unwrap();
                    let Some(mut reply) = answer(&request) else { break };
                    reply["id"] = request["id"].clone();
                    writeln!(&stream, "{reply}").unwrap();
                }
            }
        });
        Self { rouse, command_ids }
    }
}

impl Drop for FakeDaemon<'_> {
    fn drop(&mut self) {
        std::fs::remove_file(self.rouse.files().socket()).unwrap();
    }
}

fn outcome_unknown() -> Value {
    json!({"error": {"code": -32000, "message": "The disk failed.", "data": {"code": "outcome_unknown"}}})
}

#[test]
fn a_command_is_repeated_under_its_id_until_its_outcome_is_known() {
    let rouse = Rouse::unstarted();
    let daemon = FakeDaemon::new(&rouse, env!("CARGO_PKG_VERSION"), |tried| match tried {
        1 => None,
        2 => Some(outcome_unknown()),
        _ => Some(json!({"result": {"sequence": 1}})),
    });
    rouse.run("send job hello").ok();
    let ids = daemon.command_ids.lock().unwrap();
    assert_eq!(*ids, [ids[0].as_str().unwrap(); 3]);
}

#[test]
fn a_disk_that_keeps_failing_is_not_reported_as_a_refusal() {
    let rouse = Rouse::unstarted();
    let _daemon = FakeDaemon::new(&rouse, env!("CARGO_PKG_VERSION"), |_| Some(outcome_unknown()));
    assert_snapshot!(rouse.run("hold job"), @"
    $ rouse hold job
    ! error: The disk failed.
    [exit 5]
    ");
}

#[test]
fn a_daemon_of_another_version_is_pointed_out() {
    let rouse = Rouse::unstarted();
    let _daemon = FakeDaemon::new(&rouse, "0.0.1", |_| Some(json!({"result": {"sequence": 1}})));
    assert_snapshot!(rouse.run("hold job"), @"
    $ rouse hold job
    ! warning: the daemon is version 0.0.1, and this command is [VERSION]; restart it with `rouse daemon restart`
    ! Holding job.
    [exit 0]
    ");
    assert_snapshot!(doctor(&rouse), @"
    $ rouse doctor
    problem  daemon      the daemon is version 0.0.1, and this command is [VERSION]
                         hint: restart it with `rouse daemon restart`
    ok       config      the defaults, with no [ROOT]/home/config.toml
    ok       store       none yet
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

#[test]
fn a_daemon_that_cannot_start_gives_its_cause() {
    let rouse = Rouse::unstarted();
    rouse.save("config.toml", "[limits]\nmax_runing = 3\n");
    assert_snapshot!(rouse.run("ls"), @"
    $ rouse ls
    ! error: the daemon can't start: [ROOT]/home/config.toml, line 2: `limits.max_runing`: unknown key `max_runing`, expected one of `interrupt_grace_ms`, `max_depth`, `max_idle_agents`, `max_open_tasks`, `max_queue`, `max_running`, `max_silence_ms`, `max_unattended_wakes`, `max_wake_delay_ms`, `start_timeout_ms`
    [exit 5]
    ");
}

#[test]
fn commands_that_race_to_start_the_daemon_share_one() {
    let rouse = Rouse::unstarted();
    let racers = [(); 4].map(|()| rouse.run_in_background(&format!("new {ECHO}")));
    racers.into_iter().for_each(|racer| drop(racer.finish().ok()));
    assert_eq!(rouse.run("ls --json").json::<Threads>().threads.len(), 4);
    rouse.run("daemon stop").ok();
    rouse.run("daemon status").fails(5);
}

#[test]
fn the_daemon_is_started_restarted_and_stopped() {
    let rouse = Rouse::unstarted();
    assert_snapshot!(rouse.run("daemon status"), @"
    $ rouse daemon status
    ! error: the daemon is not running
    ! hint: `rouse daemon start` starts it, as does any command that needs it
    [exit 5]
    ");
    assert_snapshot!(rouse.run("daemon stop"), @"
    $ rouse daemon stop
    ! The daemon is not running.
    [exit 0]
    ");

    let pid = |line| rouse.run(line).json::<ServerStatus>().pid;
    let first = pid("daemon start --json");
    assert_eq!([pid("daemon start --json"), pid("daemon status --json")], [first; 2]);
    let second = pid("daemon restart --json");
    assert!(second == first && is_alive(second));
    let status = rouse.run("daemon status");
    assert!(status.stdout.contains(&second.to_string()), "{status:?}");
    assert_snapshot!(status, @"
    $ rouse daemon status
    status   running for [DURATION]
    version  [VERSION]
    pid      [PID]
    events   0
    socket   [ROOT]/home/rouse.sock
    config   [ROOT]/home/config.toml
    service  not installed
    [exit 0]
    ");

    rouse.run("daemon stop").ok();
    assert!(rouse.try_client().is_err());
    assert_eq!(rouse.run("daemon log -n 1").ok().lines().count(), 1);
}

#[test]
fn a_home_too_deep_for_a_socket_address_works() {
    let rouse = Rouse::unstarted();
    // The link lets the harness find the daemon and end it.
    let deep = rouse.root().join("x".repeat(120));
    std::fs::rename(rouse.home(), &deep).unwrap();
    std::os::unix::fs::symlink(&deep, rouse.home()).unwrap();
    rouse.set_env("ROUSE_HOME", &deep);
    assert_eq!(rouse.run(&format!("run hello {ECHO}")).ok(), "hello\n");
    assert_snapshot!(doctor(&rouse).replace(&"x".repeat(120), "[DEEP]"), @"
    $ rouse doctor
    ok       daemon      version [VERSION], process [PID]
    ok       config      the defaults, with no [ROOT]/[DEEP]/config.toml
    ok       store       [SIZE] in [ROOT]/[DEEP]/state.redb
    [the disk's free space]
    warning  socket      its path has [N] bytes, and an address holds 107; rouse copes, but other clients may not
                         hint: set ROUSE_HOME to a shorter path, or to a link to this one
    ok       git         version [VERSION]
    warning  service     not installed, so after a reboot work waits for your next command
                         hint: `rouse daemon install`
    ok       plugins     [N] plugins ready
    problem  agents      none was found on the PATH
                         hint: install one, or name it in [ROOT]/[DEEP]/config.toml
    ! 1 problem found.
    [exit 1]
    ");
}
