//! `rouse daemon install`, against a `systemctl` that the test wrote. No real service is touched.

use std::fs;
use std::path::PathBuf;

use insta::assert_snapshot;

use super::doctor;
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
        // A link is not possible across file systems. Another process copies, since the file
        // could not be run while a fork of this one held it open.
        if fs::hard_link(ROUSE, &program).is_err() {
            Running::spawn(std::process::Command::new("cp").arg(ROUSE).arg(&program)).finish().ok();
        }
        rouse.set_env("ROUSE_HOME", &dir);
        let mut print = rouse.program(&program);
        let unit = Running::spawn(print.args(["daemon", "install", "--print"])).finish().ok();
        for line in ["Type=notify", "Restart=on-failure", "OOMPolicy=continue", "ROUSE_HOME="] {
            assert!(unit.contains(line), "{unit}");
        }

        fs::write(rouse.work().join("rouse.service"), &unit).unwrap();
        let mut verify = rouse.program(&analyze);
        let verdict = Running::spawn(verify.args(["verify", "./rouse.service"])).finish();
        assert!(!verdict.stderr.contains("rouse.service"), "{}\n{unit}", verdict.stderr);
        verdict.ok();
    }
    assert!(!unit_file(&rouse).exists());
}

#[test]
fn print_shows_the_file_for_each_service_manager() {
    let rouse = Rouse::unstarted();
    assert_snapshot!(rouse.run("daemon install --print"), @r#"
    $ rouse daemon install --print
    # Written by `rouse daemon install`, for the home [HASH].
    [Unit]
    Description=Rouse, which keeps coding agents working
    StartLimitIntervalSec=60
    StartLimitBurst=10

    [Service]
    Type=notify
    ExecStart="[ROUSE]" serve
    Environment="ROUSE_HOME=[ROOT]/home"
    Environment="PATH=[ROOT]/bin"
    Restart=on-failure
    RestartSec=1
    # An agent that runs out of memory must not take the daemon with it.
    OOMPolicy=continue
    # The daemon ends its agents itself, so that their turns go on at the next start.
    KillMode=mixed

    [Install]
    WantedBy=default.target
    [exit 0]
    "#);
    assert_snapshot!(rouse.run("daemon install --print --manager launchd"), @r#"
    $ rouse daemon install --print --manager launchd
    <?xml version="1.0" encoding="UTF-8"?>
    <!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
    <!-- Written by `rouse daemon install`, for the home [HASH]. -->
    <plist version="1.0">
    <dict>
    \t<key>Label</key>
    \t<string>rouse.daemon</string>
    \t<key>ProgramArguments</key>
    \t<array>
    \t\t<string>[ROUSE]</string>
    \t\t<string>serve</string>
    \t</array>
    \t<key>EnvironmentVariables</key>
    \t<dict>
    \t\t<key>ROUSE_HOME</key>
    \t\t<string>[ROOT]/home</string>
    \t\t<key>PATH</key>
    \t\t<string>[ROOT]/bin</string>
    \t</dict>
    \t<key>ProcessType</key>
    \t<string>Interactive</string>
    \t<key>RunAtLoad</key>
    \t<true/>
    \t<key>KeepAlive</key>
    \t<dict>
    \t\t<key>SuccessfulExit</key>
    \t\t<false/>
    \t</dict>
    </dict>
    </plist>
    [exit 0]
    "#);
}

#[test]
fn install_hands_the_daemon_over_to_the_service_for_good() {
    let rouse = with_fake_systemd();
    rouse.set_env("SOME_API_KEY", "secret");
    rouse.run("daemon start").ok();
    let is_the_services = || read(&rouse, "pid").trim() == rouse.pid().to_string();

    assert_snapshot!(rouse.run("daemon install"), @"
    $ rouse daemon install
    ! warning: lingering is off, so the daemon stops when you log out
    ! hint: keep it running with `loginctl enable-linger`
    ! Installed [ROOT]/.config/systemd/user/rouse.service. The daemon is process [PID].
    [exit 0]
    ");
    assert_snapshot!(read(&rouse, "calls"), @"
    --user daemon-reload
    --user enable rouse.service
    --user stop rouse.service
    --user start rouse.service
    ");
    assert!(is_the_services());
    assert!(!fs::read_to_string(unit_file(&rouse)).unwrap().contains("secret"));
    assert_snapshot!(doctor(&rouse), @"
    $ rouse doctor
    ok       daemon      version [VERSION], process [PID]
    ok       config      the defaults, with no [ROOT]/home/config.toml
    ok       store       [SIZE] in [ROOT]/home/state.redb
    [the disk's free space]
    ok       socket      [ROOT]/home/rouse.sock
    ok       git         version [VERSION]
    ok       service     [ROOT]/.config/systemd/user/rouse.service
    warning  lingering   off, so the daemon stops when you log out
                         hint: keep it running with `loginctl enable-linger`
    ok       plugins     [N] plugins ready
    problem  agents      none was found on the PATH
                         hint: install one, or name it in [ROOT]/home/config.toml
    ! 1 problem found.
    [exit 1]
    ");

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
    assert_snapshot!(rouse.run("daemon install"), @"
    $ rouse daemon install
    ! error: [ROOT]/.config/systemd/user/rouse.service was made by hand, or for another home
    ! hint: replace it with --force
    [exit 3]
    ");
    rouse.run("daemon uninstall").ok();
    rouse.run("ls").ok();
    assert_eq!(fs::read_to_string(unit_file(&rouse)).unwrap(), "# by hand");
    assert!(!rouse.root().join("calls").exists());
}

#[test]
fn with_no_service_manager_install_changes_nothing() {
    let rouse = Rouse::start();
    let pid = rouse.pid();
    assert_snapshot!(rouse.run("daemon install"), @"
    $ rouse daemon install
    ! error: can't install the service: `systemctl` is not on the PATH
    ! hint: with no service manager, run `rouse daemon start` at boot, as with cron's @reboot
    [exit 1]
    ");
    rouse.fake_program("systemctl", "echo 'Failed to connect to bus' >&2; exit 1");
    assert_snapshot!(rouse.run("daemon install"), @"
    $ rouse daemon install
    ! error: can't install the service: `systemctl --user daemon-reload` ended with exit status: 1: Failed to connect to bus
    ! hint: with no service manager, run `rouse daemon start` at boot, as with cron's @reboot
    [exit 1]
    ");
    assert!(!unit_file(&rouse).exists());
    assert_eq!(rouse.pid(), pid);
}
