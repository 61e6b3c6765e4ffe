//! `rouse daemon install`, against a `systemctl` that the test wrote. No real service is touched.

use std::fs;
use std::path::PathBuf;

use super::assert_has;
use crate::harness::{ROUSE, Rouse, Running};

/// Starts and stops the daemon as the unit would, and writes down what it is asked.
fn with_fake_systemd() -> Rouse {
    let rouse = Rouse::unstarted();
    rouse.set_env("ROUSE", ROUSE);
    let systemctl = r#"echo "$*" >>"$HOME/calls"
        case $2 in
        start) "$ROUSE" serve >/dev/null 2>&1 & echo $! >"$HOME/pid"
            until "$ROUSE" daemon status; do kill -0 $! || exit; sleep 0.02; done ;;
        show) cat "$HOME/pid" ;;
        disable) "$ROUSE" daemon stop ;;
        esac"#;
    rouse.fake_program("systemctl", systemctl);
    rouse.fake_program("loginctl", "echo no");
    rouse
}

fn unit_file(rouse: &Rouse) -> PathBuf {
    rouse.root().join(".config/systemd/user/rouse.service")
}

fn read(rouse: &Rouse, file: &str) -> String {
    fs::read_to_string(rouse.root().join(file)).unwrap()
}

#[test]
fn the_unit_passes_systemds_own_check_wherever_rouse_is() {
    let rouse = Rouse::unstarted();
    let analyze = which::which("systemd-analyze").expect("`systemd-analyze` on the PATH");
    for folder in ["plain", "100% odd", "it's $HOME"] {
        let dir = rouse.root().join(folder);
        fs::create_dir(&dir).unwrap();
        let program = dir.join("rouse");
        // A link is not possible across file systems.
        fs::hard_link(ROUSE, &program).or_else(|_| fs::copy(ROUSE, &program).map(drop)).unwrap();
        rouse.set_env("ROUSE_HOME", &dir);
        let mut print = rouse.program(&program);
        let unit = Running::spawn(print.args(["daemon", "install", "--print"])).finish().ok();
        assert_has(
            &unit,
            &["Type=notify", "Restart=on-failure", "OOMPolicy=continue", "ROUSE_HOME="],
        );

        fs::write(rouse.work().join("rouse.service"), &unit).unwrap();
        let mut verify = rouse.program(&analyze);
        let verdict = Running::spawn(verify.args(["verify", "./rouse.service"])).finish();
        assert!(!verdict.stderr.contains("rouse.service"), "{}\n{unit}", verdict.stderr);
        verdict.ok();
    }
    assert!(!unit_file(&rouse).exists());
    let agent = rouse.run("daemon install --print --manager launchd").ok();
    assert_has(&agent, &["<key>RunAtLoad</key>", "<string>serve</string>", "ROUSE_HOME"]);
}

#[test]
fn install_hands_the_daemon_over_to_the_service_for_good() {
    let rouse = with_fake_systemd();
    rouse.set_env("SOME_API_KEY", "secret");
    rouse.run("daemon start").ok();
    let is_the_services = || read(&rouse, "pid").trim() == rouse.pid().to_string();

    assert_has(&rouse.run("daemon install").fails(0), &["loginctl enable-linger"]);
    assert_has(&read(&rouse, "calls"), &["--user daemon-reload\n--user enable rouse.service\n"]);
    assert!(is_the_services());
    assert!(!fs::read_to_string(unit_file(&rouse)).unwrap().contains("secret"));
    assert_has(&rouse.run("doctor").ok(), &["ok       service", "warning  lingering"]);

    rouse.run("daemon stop").ok();
    rouse.run("ls").ok();
    assert!(is_the_services());

    rouse.run("daemon uninstall").ok();
    assert!(!unit_file(&rouse).exists());
    rouse.run("daemon status").fails(5);
}

#[test]
fn a_unit_that_is_not_ours_is_neither_replaced_nor_started() {
    let rouse = with_fake_systemd();
    fs::create_dir_all(unit_file(&rouse).parent().unwrap()).unwrap();
    fs::write(unit_file(&rouse), "# by hand").unwrap();
    assert_has(&rouse.run("daemon install").fails(3), &["--force"]);
    rouse.run("daemon uninstall").ok();
    rouse.run("ls").ok();
    assert_eq!(fs::read_to_string(unit_file(&rouse)).unwrap(), "# by hand");
    assert!(!rouse.root().join("calls").exists());
}

#[test]
fn with_no_service_manager_install_changes_nothing() {
    let rouse = Rouse::start();
    let pid = rouse.pid();
    assert_has(&rouse.run("daemon install").fails(1), &["`systemctl` is not on the PATH"]);
    rouse.fake_program("systemctl", "echo 'Failed to connect to bus' >&2; exit 1");
    assert_has(&rouse.run("daemon install").fails(1), &["Failed to connect to bus", "@reboot"]);
    assert!(!unit_file(&rouse).exists());
    assert_eq!(rouse.pid(), pid);
}
