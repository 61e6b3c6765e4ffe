//! The base follows the thread.

use super::*;

const COMMIT: &str = "git add -A; git commit -qm";

#[tokio::test]
async fn what_main_has_since_removed_does_not_come_back() {
    for catch_up in
        ["git rebase -q main", "git merge -q --no-edit main", "git merge --no-commit main"]
    {
        let world = World::new();
        let location = world.worktree("fix").await;
        world.sh(&format!("touch theirs; {COMMIT} Add"));
        sh(&location.cwd, &format!("touch mine; {COMMIT} Mine; {catch_up}"));
        world.sh(&format!("rm theirs; {COMMIT} Remove"));
        assert_eq!(world.changed(&location, None).await, ["mine"], "{catch_up}");
        assert_eq!(world.workspaces.merge(&location).await.unwrap().files, ["mine"]);
    }
}

#[tokio::test]
async fn a_conflict_that_the_agent_resolved_merges_even_after_an_earlier_merge_and_an_archive() {
    let world = World::new();
    let location = world.worktree("fix").await;
    sh(&location.cwd, &format!("edit s/^1$/first/ a.txt; {COMMIT} First"));
    world.workspaces.merge(&location).await.unwrap();
    world.sh(&format!("edit s/first/polished/ a.txt; {COMMIT} Polish"));
    sh(
        &location.cwd,
        &format!(
            "git merge main || git checkout --theirs a.txt; edit s/polished/both/ a.txt; {COMMIT} Both"
        ),
    );
    world.workspaces.retire(&location).await.unwrap();
    assert_eq!(world.workspaces.merge(&location).await.unwrap().files, ["a.txt"]);
    assert_eq!(world.sh("head -1 a.txt"), "both");
}

#[tokio::test]
async fn a_childs_diff_never_has_its_parents_uncommitted_work() {
    for catch_up in
        ["git rebase -q main", "git merge -q --no-edit main", "git reset -q --hard main"]
    {
        let world = World::new();
        world.sh("echo draft >draft");
        let child = world.child(&world.shared()).await;
        world.sh("echo theirs >theirs; git add theirs; git commit -qm Theirs");
        sh(&child.cwd, &format!("{catch_up}; echo mine >mine"));
        assert_eq!(world.changed(&child, None).await, ["mine"], "{catch_up}");
        assert_eq!(world.workspaces.merge(&child).await.unwrap().files, ["mine"]);
    }
}

#[tokio::test]
async fn the_upstream_of_the_origins_branch_is_a_base_too() {
    let world = World::new();
    world.sh("git clone -q . ../remote; git remote add origin ../remote; git fetch -q
        git branch -qu origin/main; cd ../remote; touch theirs; git add -A; git commit -qm Theirs
        cd ../project; git fetch -q");
    let location = world.worktree("fix").await;
    sh(&location.cwd, "git rebase -q origin/main; touch mine");
    assert_eq!(world.changed(&location, None).await, ["mine"]);
}

#[tokio::test]
async fn a_merge_says_when_another_branch_is_checked_out() {
    let world = World::new();
    let location = world.worktree("fix").await;
    sh(&location.cwd, "touch one");
    assert!(world.workspaces.merge(&location).await.unwrap().notes.is_empty());
    world.sh("git checkout -qb release");
    sh(&location.cwd, "touch two");
    let notes = world.workspaces.merge(&location).await.unwrap().notes;
    assert_eq!(notes, ["The changes went to the branch release, but fix was started from main."]);
}

#[tokio::test]
async fn a_file_that_the_thread_only_stopped_tracking_is_kept() {
    for archived in [false, true] {
        let world = World::new();
        world.sh("echo precious >data.csv");
        let child = world.child(&world.shared()).await;
        sh(&child.cwd, "echo data.csv >.gitignore; git rm -q --cached data.csv; rm a.txt");
        if archived {
            world.workspaces.retire(&child).await.unwrap();
        }
        let Changed { files, notes } = world.workspaces.merge(&child).await.unwrap();
        assert_eq!(files, [".gitignore", "a.txt"]);
        assert!(notes[0].ends_with("data.csv."), "{notes:?}");
    }
}
