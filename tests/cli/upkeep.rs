use std::fs;
use std::os::unix::fs::PermissionsExt;

use rouse_protocol::method::Pruned;

use super::{ECHO, assert_has};
use crate::harness::Rouse;

/// The steps are those of docs/service.md.
#[test]
fn a_backup_of_a_running_daemon_can_be_restored() {
    let rouse = Rouse::unstarted();
    rouse.typed(&format!("run before --name job {ECHO}")).ok();
    rouse.typed("hold job").ok();
    rouse.typed("send job queued").ok();
    rouse.typed("daemon backup monday.redb").ok();
    let backup = rouse.work().join("monday.redb");
    assert_eq!(backup.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_has(&rouse.typed("daemon backup monday.redb").fails(3), &["monday.redb"]);
    rouse.typed("delete job --yes").ok();

    rouse.typed("daemon stop").ok();
    for name in ["state.redb", "state.redb.journal"] {
        fs::rename(rouse.home().join(name), rouse.root().join(name)).unwrap();
    }
    fs::copy(backup, rouse.files().store()).unwrap();
    rouse.typed("daemon start").ok();

    assert_has(&rouse.typed("log job").ok(), &["before"]);
    rouse.typed("resume job").ok();
    assert_eq!(rouse.typed("wait job").ok(), "queued\n");
}

#[test]
fn prune_removes_old_work_and_keeps_the_queue() {
    let rouse = Rouse::start();
    rouse.typed(&format!("run ancient --name job {ECHO}")).ok();
    rouse.typed("send job recent --wait").ok();
    rouse.typed("hold job").ok();
    rouse.typed("send job queued").ok();
    assert_has(&rouse.typed("daemon prune --older-than 30").fails(2), &["30d"]);
    assert_eq!(rouse.typed("daemon prune --older-than 1d --json").json::<Pruned>().runs, 0);

    assert!(rouse.typed("daemon prune --older-than 0s --json").json::<Pruned>().runs > 0);
    assert!(!rouse.typed("log job").ok().contains("ancient"));
    rouse.typed("resume job").ok();
    assert_eq!(rouse.typed("wait job").ok(), "queued\n");
}
