use std::fs;
use std::os::unix::fs::PermissionsExt;

use insta::assert_snapshot;
use rouse_api::method::Pruned;

use super::ECHO;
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
    assert_snapshot!(rouse.run("daemon backup monday.redb"), @"
    $ rouse daemon backup monday.redb
    ! error: Can't write a backup to [ROOT]/work/monday.redb: there is a file already.
    ! hint: name a new file, in a folder that exists and has room
    [exit 3]
    ");
    rouse.run("delete job --yes").ok();

    rouse.run("daemon stop").ok();
    for name in ["state.redb", "state.redb.journal"] {
        fs::rename(rouse.home().join(name), rouse.root().join(name)).unwrap();
    }
    fs::copy(backup, rouse.files().store()).unwrap();
    rouse.run("daemon start").ok();

    assert_snapshot!(rouse.run("log job"), @"
    $ rouse log job
    Turn 1, [TIME]
    › before
    before
    Done in [DURATION]
    [exit 0]
    ");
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
    assert_snapshot!(rouse.run("daemon prune --older-than 30"), @"
    $ rouse daemon prune --older-than 30
    ! error: invalid value '30' for '--older-than <AGE>': give a length of time such as 90s, 15m, 12h or 30d
    !
    ! For more information, try '--help'.
    [exit 2]
    ");
    assert_eq!(rouse.run("daemon prune --older-than 1d --json").json::<Pruned>().runs, 0);

    assert!(rouse.run("daemon prune --older-than 0s --json").json::<Pruned>().runs > 0);
    assert_snapshot!(rouse.run("log job"), @"
    $ rouse log job
    Turn 2, [TIME]
    › recent
    recent
    Done in [DURATION]
    [exit 0]
    ");
    rouse.run("resume job").ok();
    assert_eq!(rouse.run("wait job").ok(), "queued\n");
}
