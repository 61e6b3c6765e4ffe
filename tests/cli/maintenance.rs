use std::fs;
use std::os::unix::fs::PermissionsExt;

use rouse_protocol::method::Pruned;

use super::{ECHO, assert_has};
use crate::harness::Rouse;

/// The steps are those of docs/service.md.
#[test]
fn a_backup_of_a_running_daemon_can_be_restored() {
    let rouse = Rouse::unstarted();
    rouse.run(&format!("run before --name job {ECHO}")).ok();
    rouse.run("hold job").ok();
    rouse.run("send job queued").ok();
    rouse.run("daemon backup monday.redb").ok();
    let backup = rouse.work().join("monday.redb");
    assert_eq!(backup.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_has(&rouse.run("daemon backup monday.redb").fails(3), &["monday.redb"]);
    rouse.run("delete job --yes").ok();

    rouse.run("daemon stop").ok();
    for name in ["state.redb", "state.redb.journal"] {
        fs::rename(rouse.home().join(name), rouse.root().join(name)).unwrap();
    }
    fs::copy(backup, rouse.files().store()).unwrap();
    rouse.run("daemon start").ok();

    assert_has(&rouse.run("log job").ok(), &["before"]);
    rouse.run("resume job").ok();
    assert_eq!(rouse.run("wait job").ok(), "queued\n");
}

#[test]
fn prune_removes_old_work_and_keeps_the_queue() {
    let rouse = Rouse::start();
    rouse.run(&format!("run ancient --name job {ECHO}")).ok();
    rouse.run("send job recent --wait").ok();
    rouse.run("hold job").ok();
    rouse.run("send job queued").ok();
    assert_has(&rouse.run("daemon prune --older-than 30").fails(2), &["30d"]);
    assert_eq!(rouse.run("daemon prune --older-than 1d --json").json::<Pruned>().runs, 0);

    assert!(rouse.run("daemon prune --older-than 0s --json").json::<Pruned>().runs > 0);
    assert!(!rouse.run("log job").ok().contains("ancient"));
    rouse.run("resume job").ok();
    assert_eq!(rouse.run("wait job").ok(), "queued\n");
}
