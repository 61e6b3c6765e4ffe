//! The daemon's process and files, and what its agents inherit.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use insta::assert_snapshot;
use rouse_api::FailureClass;
use rouse_api::method::GetStatus;

use crate::harness::{ROUSE, Rouse, Running, Signal, until};

/// Every file and folder below `dir`, links aside.
pub(super) fn files_in(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).into_iter().flatten().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| !path.is_symlink());
    paths.flat_map(|path| [files_in(&path), vec![path]].concat()).collect()
}

#[test]
fn it_needs_no_config_and_keeps_its_files_private() {
    let rouse = Rouse::unstarted();
    fs::remove_dir_all(rouse.home()).unwrap();
    rouse.boot();
    assert_eq!(rouse.replay("echo").send("hello").await_answer(), "hello");

    let files = [files_in(&rouse.home()), vec![rouse.home()]].concat();
    for name in ["rouse.sock", "state.redb", "plugins", "policies", "worktrees", "cache"] {
        assert!(files.contains(&rouse.home().join(name)), "no {name} in {files:#?}");
    }
    for path in files {
        // A plugin that is still being compiled has a file that comes and goes.
        let Ok(metadata) = path.metadata() else { continue };
        let wanted = if metadata.is_dir() { 0o700 } else { 0o600 };
        assert_eq!(metadata.permissions().mode() & 0o777, wanted, "{path:?}");
    }
}

#[test]
fn without_rouse_home_its_files_follow_xdg() {
    let rouse = Rouse::unstarted();
    rouse.remove_env("ROUSE_HOME");
    rouse.set_env("XDG_STATE_HOME", rouse.root().join("state"));
    let _daemon = Running::spawn(rouse.program(ROUSE).arg("serve"));

    let state = rouse.root().join("state/rouse");
    let answers = || rouse_api::Client::connect(state.join("rouse.sock"))?.call(&GetStatus {});
    until("the daemon to answer", || answers().is_ok());
    assert!(state.join("state.redb").is_file());
    assert!(rouse.root().join(".config/rouse/policies").is_dir());
}

#[test]
fn a_second_daemon_exits_and_disturbs_nothing() {
    let rouse = Rouse::start();
    let pid = rouse.pid();
    let (run, turn) = rouse.thread().begin("work");

    assert_snapshot!(rouse.run("serve"), @"
    $ rouse serve
    ! error: another daemon is running on [ROOT]/home/state.redb
    ! hint: `rouse daemon stop` ends it
    [exit 1]
    ");
    turn.finish("undisturbed");
    assert_eq!((rouse.pid(), &*run.await_answer()), (pid, "undisturbed"));
}

#[test]
fn sigterm_ends_it_with_status_0_even_in_mid_turn() {
    let rouse = Rouse::start();
    rouse.agents.behave(|agents| agents.ignores_cancel = true);
    let (_, turn) = rouse.thread().begin("work");
    assert_eq!(rouse.shut_down(Signal::TERM).code(), Some(0));
    turn.agent.await_exit();
}

#[test]
fn a_bad_config_is_fatal_at_start_up_and_names_its_line() {
    let rouse = Rouse::unstarted();
    rouse.save("config.toml", "[limits]\nmax_depth = 2\nmax_runing = 3\n");
    assert_snapshot!(rouse.run("serve"), @"
    $ rouse serve
    ! error: [ROOT]/home/config.toml, line 3: `limits.max_runing`: unknown key `max_runing`, expected one of `interrupt_grace_ms`, `max_depth`, `max_idle_agents`, `max_open_tasks`, `max_queue`, `max_running`, `max_silence_ms`, `max_unattended_wakes`, `max_wake_delay_ms`, `start_timeout_ms`
    [exit 1]
    ");
}

#[test]
fn an_agent_gets_the_environment_less_gits_repository_variables() {
    let rouse = Rouse::unstarted();
    rouse.set_env("FROM_DAEMON", "inherited");
    rouse.set_env("GIT_AUTHOR_NAME", "kept");
    for name in ["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"] {
        rouse.set_env(name, rouse.root().join("elsewhere"));
    }
    let env_file = rouse.root().join("keys.env");
    fs::write(&env_file, "FROM_FILE=secret-in-a-file\n").unwrap();
    rouse.configure(&format!("env = {{ KEY = 'secret-in-config' }}\nenv_file = {env_file:?}"));
    rouse.boot();

    let (run, turn) = rouse.thread().begin("work");
    let env = turn.agent.env();
    assert_eq!([&env["FROM_DAEMON"], &env["GIT_AUTHOR_NAME"]], ["inherited", "kept"]);
    assert_eq!([&env["KEY"], &env["FROM_FILE"]], ["secret-in-config", "secret-in-a-file"]);
    assert!(!env.values().any(|value| value.ends_with("elsewhere")), "{env:#?}");
    assert_eq!(turn.agent.cwd(), rouse.work());

    turn.finish("done");
    run.await_answer();
    rouse.assert_never_written("secret-in-");
}

#[test]
fn a_threads_path_finds_an_agent_that_the_daemons_does_not() {
    let rouse = Rouse::with_config("[providers.mine]\nplugin = 'acp'\ncommand = ['my-agent']");
    let tools = rouse.root().join("tools");
    fs::create_dir(&tools).unwrap();
    fs::write(
        tools.join("my-agent"),
        format!("#!/bin/sh\nexec /bin/sh {:?}", rouse.agents.script()),
    )
    .unwrap();
    fs::set_permissions(tools.join("my-agent"), fs::Permissions::from_mode(0o700)).unwrap();

    let failure = rouse.thread_on("mine", None).send("work").await_failure();
    assert_eq!(failure.class, FailureClass::NotInstalled);
    for named in ["my-agent", rouse.bin().to_str().unwrap()] {
        assert!(failure.message.contains(named), "{failure:?}");
    }

    let thread = rouse.thread_with(|thread| {
        thread.model_selection.instance_id = "mine".into();
        thread.path = Some(tools.display().to_string());
    });
    let (_, turn) = thread.begin("work");
    let (_, child) = thread.delegate("review");
    for agent in [turn.agent, child.agent] {
        assert_eq!(Path::new(&agent.env()["PATH"]), tools);
    }
}
