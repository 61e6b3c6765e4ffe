use super::*;

#[tokio::test]
async fn the_work_goes_to_the_branch_and_comes_back_from_it() {
    let world = World::new();
    let location = world.worktree("fix").await;
    world.turn(&location, 1, "touch new; mkdir x.log; touch x.log/y; chmod 500 x.log").await;
    for _ in 0..2 {
        world.workspaces.retire(&location).await.unwrap();
        assert_eq!(world.sh("git log --format=%s rouse/fix"), "Save the work of fix\nStart");
        assert_eq!(world.sh("ls ../home/worktrees; git worktree list | sed 1d"), "");
    }
    assert_eq!(world.changed(&location, None).await, ["new"]);
    assert_eq!(world.changed(&location, Some(1)).await, ["new"]);
    assert_eq!(world.workspaces.ensure(&location).await.unwrap(), "rouse/fix");
    assert_eq!(sh(&location.cwd, "ls"), "a.txt\nnew");
}

#[tokio::test]
async fn a_branch_with_nothing_new_goes() {
    let world = World::new();
    world.sh("touch uncommitted");
    let idle = [world.worktree("fix").await, world.child(&world.shared()).await];
    for location in idle.iter().chain([&world.location("never", "never")]) {
        world.workspaces.retire(location).await.unwrap();
    }
    assert_eq!(world.sh("git branch"), "* main");
    world.workspaces.ensure(&idle[1]).await.unwrap();
    assert!(cwd(&idle[1]).join("uncommitted").exists());
}

#[tokio::test]
async fn commits_on_a_detached_head_are_kept_with_those_on_the_branch() {
    let world = World::new();
    let location = world.worktree("fix").await;
    sh(
        &location.cwd,
        "git commit -qm Attached --allow-empty; git checkout -q --detach main
        git commit -qm Detached --allow-empty; touch loose",
    );
    world.workspaces.retire(&location).await.unwrap();
    let log = world.sh("git show rouse/fix:loose; git log --format=%s main..rouse/fix | sort");
    assert_eq!(log, "Attached\nDetached\nSave the work of fix");
}

#[tokio::test]
async fn a_rebase_in_progress_loses_neither_commits_nor_what_it_set_aside() {
    let world = World::new();
    let location = world.worktree("fix").await;
    world.sh("echo user >a.txt; git commit -qam User");
    sh(
        &location.cwd,
        "echo agent >a.txt; git commit -qam Agent; echo later >b; git add b
        git commit -qm Later; echo aside >b; git rebase --autostash main || echo resolved >a.txt",
    );
    world.workspaces.retire(&location).await.unwrap();
    assert_eq!(world.sh("git show rouse/fix:a.txt"), "resolved");
    let history = world.sh("git log -p -m rouse/fix");
    assert!(["+agent", "+later", "+aside"].iter().all(|line| history.contains(line)), "{history}");
}

#[tokio::test]
async fn a_branch_that_the_user_has_checked_out_is_not_moved() {
    let world = World::new();
    let location = world.worktree("fix").await;
    sh(&location.cwd, "git checkout -q --detach; touch new");
    world.sh("git checkout -q rouse/fix");
    world.workspaces.retire(&location).await.unwrap();
    assert_eq!(world.sh("git status -s; git diff --name-only HEAD rouse/fix-2"), "new");
    world.sh("git checkout -q rouse/fix-2");
    assert_eq!(world.workspaces.ensure(&location).await.unwrap(), "rouse/fix-3");
    assert!(cwd(&location).join("new").exists());
}

#[tokio::test]
async fn the_last_checkpoint_stands_in_for_a_folder_that_was_removed() {
    let world = World::new();
    let location = world.worktree("fix").await;
    world.turn(&location, 1, "touch new").await;
    std::fs::remove_dir_all(&location.cwd).unwrap();
    world.workspaces.retire(&location).await.unwrap();
    assert_eq!(world.sh("git diff --name-only main rouse/fix"), "new");
}

#[tokio::test]
async fn the_folder_stays_while_an_inner_repository_has_the_only_copy_of_something() {
    for (script, stays) in [
        ("git clone -q . inner", false),
        ("git clone -q . inner; touch inner/precious", true),
        ("git clone -q . inner; git -C inner commit -qm Precious --allow-empty", true),
        ("git init -q inner; touch inner/precious", true),
    ] {
        let world = World::new();
        let location = world.worktree("fix").await;
        sh(&location.cwd, &format!("echo new >new; {script}"));
        let notice = world.workspaces.retire(&location).await.err();
        assert_eq!(
            notice.is_some_and(|notice| notice.to_string().contains("inner")),
            stays,
            "{script}"
        );
        assert_eq!(cwd(&location).exists(), stays, "{script}");
        assert_eq!(world.sh("git show rouse/fix:new"), "new");
    }
}

#[tokio::test]
async fn what_a_merge_set_aside_is_kept_however_refs_are_stored() {
    let world = World::new();
    // An older git can't do this, and stays with files.
    world.sh("rm -r .git/logs; git refs migrate --ref-format=reftable || true");
    let location = world.worktree("fix").await;
    world.sh("echo user >a.txt; git commit -qam User");
    sh(
        &location.cwd,
        "echo agent >a.txt; git commit -qam Agent; echo aside >>.gitignore
        git merge --autostash main || true",
    );
    world.workspaces.retire(&location).await.unwrap();
    assert!(world.sh("git log -p -m rouse/fix").contains("+aside"));
}

#[tokio::test]
async fn a_renamed_branch_is_followed_and_one_that_is_only_checked_out_is_not() {
    for (script, own) in [
        ("git branch -m feature; git branch -m rouse/fix/2", "rouse/fix/2"),
        ("git checkout -q develop", "rouse/fix"),
    ] {
        let world = World::new();
        world.sh("git branch develop");
        let location = world.worktree("fix").await;
        sh(&location.cwd, &format!("touch new; {script}"));
        assert_eq!(world.workspaces.ensure(&location).await.unwrap(), own);
        world.workspaces.retire(&location).await.unwrap();
        assert_eq!(world.sh(&format!("git diff --name-only develop {own}")), "new");
    }
}
