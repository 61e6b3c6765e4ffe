//! Which variables an agent gets.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

use crate::harness::{Rouse, Signal, until_eq};

const SECRET: &str = "made-up-key-of-the-shop";

/// Runs a turn, and returns the variables that its agent started with.
#[track_caller]
fn seen(rouse: &Rouse, thread: &str) -> BTreeMap<String, String> {
    let waiting = rouse.run_in_background(&format!("send {thread} look --wait"));
    let turn = rouse.agents.turn("look");
    let environ = fs::read(format!("/proc/{}/environ", turn.agent.pid)).unwrap();
    turn.finish("done");
    waiting.finish().ok();
    let entries = environ.split(|&byte| byte == 0).map(|entry| entry.escape_ascii().to_string());
    entries.filter_map(|it| it.split_once('=').map(|(a, b)| (a.into(), b.into()))).collect()
}

fn saved(rouse: &Rouse) -> usize {
    rouse.files().environments().read_dir().map_or(0, Iterator::count)
}

#[test]
fn a_callers_variables_lie_over_the_daemons_unless_it_started_on_demand() {
    for (start, inherited) in [("daemon start", Some("blog")), ("ls", None)] {
        let rouse = Rouse::unstarted();
        rouse.configure("");
        rouse.set_env("DATABASE", "blog");
        rouse.run(start).ok();
        rouse.remove_env("DATABASE");
        rouse.set_env("LATIN", OsStr::from_bytes(b"a=\xE9"));
        rouse.set_env("GIT_DIR", "/elsewhere");
        rouse.set_env("GIT_CONFIG_COUNT", "0");
        rouse.run("new --agent fake --name shop").ok();
        let seen = seen(&rouse, "shop");
        let values = ["DATABASE", "LATIN", "GIT_DIR", "GIT_CONFIG_COUNT"]
            .map(|it| seen.get(it).map(String::as_str));
        assert_eq!(values, [inherited, Some(r"a=\xe9"), None, Some("0")]);
    }
}

#[test]
fn an_environment_is_private_outlives_a_crash_and_goes_with_its_thread() {
    let rouse = Rouse::start();
    rouse.set_env("KEY", SECRET);
    rouse.run("new --agent fake --name shop").ok();
    assert_eq!(rouse.run("new --agent fake --name shop").code, Some(3));
    rouse.remove_env("KEY");
    let [file] = Vec::from_iter(rouse.files().environments().read_dir().unwrap().flatten())
        .try_into()
        .unwrap();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    fs::write(rouse.files().environments().join("0".repeat(32)), "left by a crash").unwrap();
    rouse.restart(Signal::KILL);
    assert_eq!((seen(&rouse, "shop")["KEY"].as_str(), saved(&rouse)), (SECRET, 1));

    rouse.set_env("KEY", "made-up-and-newer");
    rouse.run("set shop --refresh-env").ok();
    rouse.remove_env("KEY");
    assert_eq!((seen(&rouse, "shop")["KEY"].as_str(), saved(&rouse)), ("made-up-and-newer", 1));
    rouse.assert_never_written("made-up");

    rouse.run("delete shop --yes").ok();
    until_eq("the saved environments", 0, || saved(&rouse));
}

#[test]
fn a_callers_secret_is_hidden_in_an_agents_failure() {
    let rouse = Rouse::start();
    rouse.agents.on_start("echo \"bad key $KEY\" >&2; exit 1");
    rouse.set_env("KEY", SECRET);
    assert!(rouse.run("run --agent fake go").stderr.contains("bad key $KEY"));
    rouse.assert_never_written(SECRET);
}

#[test]
fn the_config_can_turn_it_off() {
    let rouse = Rouse::with_config("[environment]\nfrom_caller = false");
    rouse.set_env("KEY", SECRET);
    rouse.run("new --agent fake --name shop").ok();
    assert_eq!((seen(&rouse, "shop").get("KEY"), saved(&rouse)), (None, 0));
}

#[test]
fn a_thread_finds_its_agent_after_an_upgrade_has_moved_it() {
    for moved_to in ["node/v22", "elsewhere"] {
        let rouse = Rouse::with_config("[providers.acme]\nplugin = \"acp\"\ncommand = [\"acme\"]");
        let install = |from: std::path::PathBuf, dir: &str| {
            let dir = rouse.root().join(dir);
            fs::create_dir_all(dir.parent().unwrap()).unwrap();
            fs::rename(from, &dir).unwrap();
            rouse.set_env("PATH", std::env::join_paths([dir.clone(), rouse.bin()]).unwrap());
            dir
        };
        rouse.fake_program("acme", &format!("exec sh {}", rouse.agents.script().display()));
        fs::create_dir(rouse.root().join("new")).unwrap();
        fs::rename(rouse.bin().join("acme"), rouse.root().join("new/acme")).unwrap();
        let old = install(rouse.root().join("new"), "node/v20");
        rouse.run("new --agent acme --name nightly").ok();
        install(old, moved_to);
        assert!(seen(&rouse, "nightly")["PATH"].contains(moved_to));
    }
}

#[test]
fn an_env_file_can_refer_to_the_callers_variables() {
    let rouse = Rouse::with_config("env_file = 'keys.env'");
    rouse.save("keys.env", "KEY=$SHOP_KEY");
    rouse.set_env("SHOP_KEY", SECRET);
    rouse.set_env("CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST", "1");
    rouse.run("new --agent fake --name shop").ok();
    let seen = seen(&rouse, "shop");
    assert_eq!(
        (seen["KEY"].as_str(), seen.get("CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST")),
        (SECRET, None)
    );
}

#[test]
fn a_tilde_in_the_homes_name_is_expanded() {
    let rouse = Rouse::start();
    rouse.set_env("ROUSE_HOME", "~/home");
    rouse.run("daemon status").ok();
}
