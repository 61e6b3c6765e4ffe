use std::path::Path;

use rouse_protocol::Status;

use super::assert_has;
use crate::harness::Rouse;

#[test]
fn a_worktrees_turns_are_read_rolled_back_and_merged() {
    let rouse = Rouse::start();
    let repo = rouse.repo(&[("notes", "start\n")]);
    rouse.run("new --worktree --name fix").ok();
    assert_has(&rouse.run("rollback fix").fails(3), &["no turn yet"]);
    for (file, text) in [("notes", "start\n\x1b[1mbold\r\n"), ("extra", "a slip\n")] {
        let (run, turn) = rouse.find("fix").begin(file);
        rouse.repo_at(Path::new(rouse.run("path fix").ok().trim_end())).write(file, text);
        turn.finish("done");
        run.await_status(Status::Completed);
    }
    assert_eq!(rouse.run("diff fix --name-only").ok(), "extra\nnotes\n");
    assert_eq!(rouse.run("diff fix --turn 2 --name-only").ok(), "extra\n");
    assert_has(&rouse.run("diff fix --turn 3").fails(3), &["no turn 3"]);
    // A patch that goes to a program is exact.
    assert_has(&rouse.run("diff fix --turn 1").ok(), &["+\x1b[1mbold\r\n"]);

    assert_eq!(rouse.run("rollback fix").ok(), "extra\n");
    repo.write("notes", "the user's own\n");
    assert_has(&rouse.run("merge fix").fails(3), &["notes"]);
    repo.write("notes", "start\n");
    assert_eq!(rouse.run("merge fix").ok(), "notes\n");
    assert_has(&repo.read("notes").unwrap(), &["bold"]);
    assert_eq!(repo.read("extra"), None);
}
