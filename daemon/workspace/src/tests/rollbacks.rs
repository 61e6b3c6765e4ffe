use super::*;

#[tokio::test]
async fn edits_between_and_after_turns_stay() {
    let world = World::new();
    let location = world.shared();
    world.turn(&location, 1, "edit s/^1$/one/ a.txt").await;
    world.turn(&location, 3, "edit s/^5$/two/ a.txt; mkdir made; touch made/file").await;
    world.sh("edit s/^10$/between/ a.txt; touch mine");
    world.turn(&location, 2, "edit s/two/three/ a.txt").await;
    world.sh("edit s/^20$/after/ a.txt; touch made/mine.log");
    let before = world.git_state();
    assert_eq!(
        world.workspaces.rollback(&location, &[3, 2], &[]).await.unwrap().files,
        ["a.txt", "made/file"]
    );
    assert_eq!(
        world.sh("grep '[a-z]' a.txt; ls mine made/*"),
        "one\nbetween\nafter\nmade/mine.log\nmine"
    );
    assert_eq!(world.git_state(), before);
    assert!(world.sh("git show refs/rouse/shared/undo:a.txt").contains("three"));
}

#[tokio::test]
async fn every_kind_of_change_is_reversed() {
    let world = World::new();
    world.sh(AWKWARD_BEFORE);
    let (location, before) = (world.shared(), contents(&world.project));
    world.turn(&location, 1, AWKWARD).await;
    world.workspaces.rollback(&location, &[1], &[]).await.unwrap();
    assert_eq!(contents(&world.project), before);
    assert!(world.changed(&location, None).await.is_empty());
}

#[tokio::test]
async fn a_turn_is_never_reversed_twice() {
    let world = World::new();
    let location = world.shared();
    for run in 1..=3 {
        world.turn(&location, run, &format!("echo {run} >a.txt")).await;
    }
    world.workspaces.rollback(&location, &[2, 3], &[]).await.unwrap();
    assert!(world.workspaces.rollback(&location, &[2, 3], &[]).await.unwrap().files.is_empty());
    assert_eq!(world.sh("cat a.txt"), "1");
    world.turn(&location, 4, "echo 4 >a.txt").await;
    world.workspaces.rollback(&location, &[1, 2, 3, 4], &[]).await.unwrap();
    assert_eq!(world.sh("git status --porcelain"), "");
}

#[tokio::test]
async fn one_that_was_cut_before_it_was_recorded_can_be_repeated() {
    let world = World::new();
    let location = world.shared();
    world.turn(&location, 1, "echo 1 >a.txt; echo 1 >new").await;
    world.turn(&location, 2, "echo 2 >a.txt; echo 2 >new").await;
    world.sh("git checkout -q a.txt");
    assert_eq!(world.workspaces.rollback(&location, &[1, 2], &[]).await.unwrap().files, ["new"]);
}

#[tokio::test]
async fn a_conflict_changes_nothing() {
    let world = World::new();
    let location = world.shared();
    world.turn(&location, 1, "echo agent >new; echo agent >a.txt").await;
    world.sh("echo user >>new");
    let before = contents(&world.project);
    let refusal = world.workspaces.rollback(&location, &[1], &[]).await.unwrap_err();
    assert_eq!(refusal.code, RefusalCode::MergeConflict);
    assert_eq!(contents(&world.project), before);
}

#[tokio::test]
async fn files_survive_a_turn_that_changed_what_is_ignored() {
    let world = World::new();
    let location = world.shared();
    world.sh("mkdir sub; echo secret >sub/keys.log; echo notes >notes");
    let before = contents(&world.project);
    world.turn(&location, 1, "echo notes >.gitignore; touch new").await;
    assert_eq!(
        world.workspaces.rollback(&location, &[1], &[]).await.unwrap().files,
        [".gitignore", "new"]
    );
    assert_eq!(contents(&world.project), before);
}

#[tokio::test]
async fn a_nested_repository_is_never_deleted() {
    let world = World::new();
    let location = world.shared();
    world.turn(&location, 1, "git clone -q . nested; touch new").await;
    assert_eq!(world.workspaces.rollback(&location, &[1], &[]).await.unwrap().files, ["new"]);
    assert!(world.project.join("nested/a.txt").exists());
}

#[tokio::test]
async fn a_turn_needs_its_first_checkpoint_but_not_its_last() {
    let world = World::new();
    let location = world.shared();
    world.workspaces.checkpoint(&location, 2, When::Before).await.unwrap();
    world.sh("touch new");
    let refusal = world.workspaces.rollback(&location, &[1, 2], &[]).await.unwrap_err();
    assert_eq!(refusal.code, RefusalCode::CheckpointNotFound);
    assert_eq!(world.workspaces.rollback(&location, &[2, 3], &[]).await.unwrap().files, ["new"]);
    assert_eq!(world.changed(&location, Some(2)).await, ["new"]);
}
