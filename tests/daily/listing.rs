use insta::assert_snapshot;

use super::*;

#[test]
fn ls_measures_changes_and_picks_out_what_needs_a_person() {
    let rouse = Rouse::start();
    project(&rouse);
    let asking = named(&rouse, "asking", Isolation::Shared);
    asking.begin("<ask>").1.ask_to_run("make");
    asking.await_request();
    let done = named(&rouse, "done", Isolation::Worktree);
    edit(&done, &[("a.txt", &lines(&[(3, "new")])), ("b.txt", "b\n")]);
    assert!(rouse.run("ls").ok().contains("2 files +2 -1"));
    assert_eq!(rouse.run("diff done --stat").ok(), "a.txt | 2 +-\nb.txt | 1 +\n2 files +2 -1\n");
    assert_snapshot!(rouse.run("ls --needs-me --here"), @"
    $ rouse ls --needs-me --here
    NAME    AGENT  STATE           QUEUED  TOKENS  AGE  PROJECT  CHANGE  LAST
    asking  fake   needs approval  0       0       now  work             make
    [exit 0]
    ");
    assert_eq!(rouse.run("-C / ls --here").ok(), "");
}
