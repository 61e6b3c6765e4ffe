use std::path::Path;

use insta::assert_snapshot;
use rouse_api::Status;

use crate::harness::Rouse;

#[test]
fn a_worktrees_turns_are_read_rolled_back_and_merged() {
    let rouse = Rouse::start();
    let repo = rouse.repo(&[("notes", "start\n")]);
    rouse.run("new --worktree --name fix").ok();
    assert_snapshot!(rouse.run("rollback fix"), @"
    $ rouse rollback fix
    ! error: fix has no turn yet.
    ! hint: `rouse log fix` shows its turns
    [exit 3]
    ");
    for (file, text) in [("notes", "start\n\x1b[1mbold\r\n"), ("extra", "a slip\n")] {
        let (run, turn) = rouse.find("fix").begin(file);
        rouse.repo_at(Path::new(rouse.run("path fix").ok().trim_end())).write(file, text);
        turn.finish("done");
        run.await_status(Status::Completed);
    }
    assert_eq!(rouse.run("diff fix --name-only").ok(), "extra\nnotes\n");
    assert_eq!(rouse.run("diff fix --turn 2 --name-only").ok(), "extra\n");
    assert_snapshot!(rouse.run("diff fix --turn 3"), @"
    $ rouse diff fix --turn 3
    ! error: fix has no turn 3.
    ! hint: `rouse log fix` shows its turns
    [exit 3]
    ");
    // A patch that goes to a program is exact.
    assert_snapshot!(rouse.run("diff fix --turn 1"), @r"
    $ rouse diff fix --turn 1
    diff --git a/notes b/notes
    index d44e18f..a350034 100644
    --- a/notes
    +++ b/notes
    @@ -1 +1,2 @@
     start
    +\u{1b}[1mbold\r
    [exit 0]
    ");

    assert_eq!(rouse.run("rollback fix").ok(), "extra\n");
    repo.write("notes", "the user's own\n");
    assert_snapshot!(rouse.run("merge fix"), @r#"
    $ rouse merge fix
    ! error: Nothing was changed: it conflicts with other edits in notes.
    ! hint: commit your edits, `rouse send fix "Merge main and resolve the conflicts"`, then `rouse merge fix`
    [exit 3]
    "#);
    repo.write("notes", "start\n");
    assert_eq!(rouse.run("merge fix").ok(), "notes\n");
    assert_eq!(repo.read("notes").unwrap(), "start\n\x1b[1mbold\r\n");
    assert_eq!(repo.read("extra"), None);
}
