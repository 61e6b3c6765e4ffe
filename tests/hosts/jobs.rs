use std::fs;

use super::*;

#[test]
fn jobs_are_set_up_checked_and_sent_back_on_their_host_within_its_slots() {
    let rouse = Rouse::unstarted();
    let host = rouse.host("box");
    std::os::unix::fs::symlink(host.home.join("passed"), rouse.root().join("passed")).unwrap();
    let setup = r#"setup = ["sh", "-c", "echo $HOME >made-by-setup"]"#;
    let settings = format!("{setup}\nhosts = ['box']\n{}max_running = 1", host.table(PATIENT));
    let backlog = rouse.backlog(CHECK, &settings);
    let one = backlog.begin("one", &[]);
    assert_eq!(one.folder.read("made-by-setup").unwrap().trim(), host.home.to_str().unwrap());
    backlog.add("two", &[]);
    assert_has(&rouse.run("job show two").ok(), "1 of 1 slots are in use (hosts.box.max_running)");

    backlog.repo.write("a.txt", "the user's\n");
    backlog.repo.commit("Edit a");
    let one = one.write(&[("a.txt", "the agent's\n"), ("broken", "on purpose")]);
    backlog.take("two").write(&[("two.txt", "2\n")]);
    let one = one.next(&backlog);
    assert_has(&one.folder.read("a.txt").unwrap(), "<<<<<<<");
    let one = one.write(&[("a.txt", "both\n")]).next(&backlog);
    assert_has(&one.text, "it is broken: on purpose");
    fs::remove_file(one.folder.dir.join("broken")).unwrap();
    let one = one.write(&[]);

    backlog.await_job("one", JobState::Landed);
    assert_eq!(backlog.landed("main"), ["two", "one"]);
    assert_eq!(backlog.repo.git(&["ls-files"]), ".gitignore\na.txt\nb.txt\ntwo.txt\n");
    until("the copy to go", || !one.folder.dir.exists());
}

#[test]
fn a_check_that_loses_its_link_runs_again() {
    let rouse = Rouse::unstarted();
    let host = rouse.host("box");
    let check = "test -e ~/pid || { echo $$ >~/pid; sleep 600; }";
    let backlog = rouse.backlog(check, &host.table(PATIENT));
    backlog.begin("job", &["--host", "box"]).write(&[("new.txt", "new\n")]);
    let read_pid = || fs::read_to_string(host.home.join("pid")).ok()?.trim().parse().ok();
    let pid = until_some("the check to begin", read_pid);
    host.cut();
    until("the check to die", || !is_alive(pid));
    host.mend();
    assert_eq!(backlog.await_job("job", JobState::Landed).fixes, 0);
}
