use super::*;

async fn assert_conflict(world: &World, location: &Location, path: &str) {
    let before = contents(&world.project);
    let refusal = world.workspaces.merge(location).await.unwrap_err();
    assert_eq!(refusal.code, RefusalCode::MergeConflict, "{refusal}");
    assert!(refusal.message.ends_with(&format!(" in {path}.")), "{refusal}");
    assert_eq!(contents(&world.project), before);
}

#[tokio::test]
async fn a_merge_keeps_the_users_edits_and_commits_nothing() {
    let world = World::new();
    let location = world.worktree("fix").await;
    sh(&location.cwd, "edit s/^1$/agent/ a.txt; git commit -qam Fix; echo new >new");
    world.sh("edit s/^20$/user/ a.txt; git add a.txt; echo mine >mine");
    let before = world.git_state();
    assert_eq!(world.workspaces.merge(&location).await.unwrap().files, ["a.txt", "new"]);
    assert_eq!(world.sh("grep -h '[a-z]' a.txt new mine"), "agent\nuser\nnew\nmine");
    assert_eq!(world.git_state(), before);
}

#[tokio::test]
async fn every_kind_of_change_arrives() {
    for user in ["true", "echo user >mine.txt"] {
        let world = World::new();
        world.sh(AWKWARD_BEFORE);
        let location = world.worktree("fix").await;
        sh(&location.cwd, AWKWARD);
        world.sh(user);
        world.workspaces.merge(&location).await.unwrap();
        sh(&location.cwd, user);
        assert_eq!(contents(&world.project), contents(cwd(&location)));
    }
}

#[tokio::test]
async fn a_conflict_names_its_path_and_changes_nothing() {
    for (agent, user, path) in [
        ("echo agent >a.txt", "echo user >a.txt", "a.txt"),
        ("rm a.txt", "echo user >>a.txt", "a.txt"),
        ("echo agent >x", "echo user >x", "x"),
        ("echo agent >x", "mkdir x; echo user >x/y", "x"),
        ("echo agent >x.log; git add -f x.log", "echo user >x.log", "x.log"),
        ("echo agent >x", "mkdir x; echo user >x/y.log", "x/y.log"),
        ("rm .gitignore; mkdir x.log; touch x.log/y", "ln -s .. x.log", "x.log"),
        ("echo agent >a.txt", "git update-index --assume-unchanged a.txt; echo me >a.txt", "a.txt"),
        ("echo agent >a.txt", "git update-index --skip-worktree a.txt; echo me >a.txt", "a.txt"),
    ] {
        let world = World::new();
        let location = world.worktree("fix").await;
        sh(&location.cwd, &format!("{agent}; echo harmless >harmless"));
        world.sh(user);
        assert_conflict(&world, &location, path).await;
    }
}

#[tokio::test]
async fn a_second_merge_brings_only_what_is_new() {
    let world = World::new();
    let location = world.worktree("fix").await;
    sh(&location.cwd, "edit s/^1$/first/ a.txt; touch unwanted temporary");
    world.workspaces.merge(&location).await.unwrap();
    assert!(world.workspaces.merge(&location).await.unwrap().files.is_empty());
    world.sh("edit s/first/polished/ a.txt; rm unwanted");
    sh(&location.cwd, "edit s/^20$/second/ a.txt; rm temporary");
    assert_eq!(world.workspaces.merge(&location).await.unwrap().files, ["a.txt", "temporary"]);
    assert_eq!(world.sh("grep '[a-z]' a.txt; ls"), "polished\nsecond\na.txt");
}

#[tokio::test]
async fn a_merge_that_was_thrown_away_can_be_had_again() {
    let world = World::new();
    let location = world.worktree("fix").await;
    sh(&location.cwd, "echo agent >a.txt; touch new");
    world.workspaces.merge(&location).await.unwrap();
    world.sh("git checkout -q .");
    assert_eq!(world.workspaces.merge(&location).await.unwrap().files, ["a.txt"]);
    world.sh("git stash -qu");
    sh(&location.cwd, "touch more");
    assert_eq!(world.workspaces.merge(&location).await.unwrap().files, ["a.txt", "more", "new"]);
}

#[tokio::test]
async fn merges_into_one_directory_at_once_all_arrive() {
    let world = World::new();
    let (a, b, c) = tokio::join!(world.worktree("a"), world.worktree("b"), world.worktree("c"));
    for (location, line) in [(&a, 1), (&b, 10), (&c, 20)] {
        sh(&location.cwd, &format!("edit s/^{line}$/{}/ a.txt", location.name));
    }
    let workspaces = &world.workspaces;
    tokio::try_join!(workspaces.merge(&a), workspaces.merge(&b), workspaces.merge(&c)).unwrap();
    assert_eq!(world.sh("grep '[a-z]' a.txt"), "a\nb\nc");
}

#[tokio::test]
async fn an_archived_child_merges_once_its_parent_is_back() {
    let world = World::new();
    let parent = world.worktree("lead").await;
    sh(&parent.cwd, "echo draft >draft");
    let child = world.child(&parent).await;
    sh(&child.cwd, "echo polished >draft");
    world.workspaces.retire(&parent).await.unwrap();
    assert_eq!(
        world.workspaces.merge(&child).await.unwrap_err().code,
        RefusalCode::DirectoryNotFound
    );
    world.workspaces.retire(&child).await.unwrap();
    world.workspaces.ensure(&parent).await.unwrap();
    assert_eq!(world.workspaces.merge(&child).await.unwrap().files, ["draft"]);
    assert_eq!(sh(&parent.cwd, "cat draft"), "polished");
}

#[tokio::test]
async fn a_sparse_checkout_loses_nothing_outside_its_cone() {
    let world = World::new();
    world.sh("mkdir in out; touch in/a out/a out/b; git add -A; git commit -qm More
        git sparse-checkout set --sparse-index in");
    let location = world.worktree("fix").await;
    assert!(!cwd(&location).join("out").exists());
    world.turn(&location, 1, "echo 1 >in/a; mkdir out; echo 2 >out/a; echo 3 >out/new").await;
    assert_eq!(
        world.workspaces.merge(&location).await.unwrap().files,
        ["in/a", "out/a", "out/new"]
    );
    assert_eq!(world.sh("cat in/* out/*"), "1\n2\n3");
}

#[tokio::test]
async fn line_endings_follow_the_repositorys_setting() {
    let world = World::new();
    world.sh("git config core.autocrlf true; rm a.txt; git checkout -q a.txt");
    let location = world.worktree("fix").await;
    sh(&location.cwd, "edit s/^10/agent/ a.txt");
    world.sh("edit s/^20/user/ a.txt");
    assert_eq!(world.workspaces.merge(&location).await.unwrap().files, ["a.txt"]);
    assert_eq!(world.sh("grep '[a-z]' a.txt; echo end"), "agent\r\nuser\r\nend");
}

#[tokio::test]
async fn submodules_are_left_as_they_are() {
    let world = World::new();
    world.sh("git clone -q . ../library; git config submodule.recurse true
        git -c protocol.file.allow=always submodule -q add ../library library; git commit -qm Library
        echo user >library/a.txt");
    let location = world.worktree("fix").await;
    world.turn(&location, 1, "touch new; git clone -q . nested").await;
    assert_eq!(world.workspaces.merge(&location).await.unwrap().files, ["new"]);
    assert_eq!(world.sh("cat library/a.txt; ls"), "user\na.txt\nlibrary\nnew");
}

#[tokio::test]
async fn a_shared_thread_has_nothing_to_merge() {
    let world = World::new();
    let refusal = world.workspaces.merge(&world.shared()).await.unwrap_err();
    assert_eq!(refusal.code, RefusalCode::NotAWorktree);
}
