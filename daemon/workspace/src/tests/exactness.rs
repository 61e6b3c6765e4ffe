//! Filters, line ends and permissions.

use super::*;

#[tokio::test]
async fn a_notebooks_outputs_survive_a_merge_or_stop_it() {
    for (agent, merged) in [("edit s/^20$/agent/ n.nb", true), ("rm n.nb", false)] {
        let world = World::new();
        world.with_filters();
        world.sh("(echo output: hours; seq 20) >n.nb; git add -A; git commit -qm Notebook");
        let location = world.worktree("fix").await;
        sh(&location.cwd, agent);
        assert_eq!(world.workspaces.merge(&location).await.is_ok(), merged);
        let left = if merged { "output: hours\nagent" } else { "output: hours" };
        assert_eq!(world.sh("grep '[a-z]' n.nb"), left);
    }
}

#[tokio::test]
async fn a_merge_driver_does_not_stop_a_rollback() {
    for driver in ["ours", "union", "binary"] {
        let world = World::new();
        world.sh(&format!(
            "echo 'a.txt merge={driver}' >.gitattributes; git config merge.ours.driver true"
        ));
        world.turn(&world.shared(), 1, "edit s/^1$/agent/ a.txt").await;
        world.sh("edit s/^20$/user/ a.txt");
        let done = world.workspaces.rollback(&world.shared(), &[1], &[]).await;
        let left = if done.is_ok() { "user" } else { "agent\nuser" };
        assert_eq!((done.is_ok(), &*world.sh("grep '[a-z]' a.txt")), (driver != "binary", left));
    }
}

#[tokio::test]
async fn a_private_folder_comes_back_private_and_a_later_chmod_stays() {
    let world = World::new();
    world.sh("mkdir -m 700 keys; echo 1 >keys/a; chmod 400 keys/a; chmod 640 a.txt");
    world.turn(&world.shared(), 1, "rm -rf keys; echo agent >a.txt; chmod 666 a.txt").await;
    world.sh("chmod 600 a.txt");
    world.workspaces.rollback(&world.shared(), &[1], &[]).await.unwrap();
    assert_eq!(
        world.sh("ls -ld a.txt keys keys/a | cut -c2-10"),
        "rw-------\nrwx------\nr--------"
    );
}

#[tokio::test]
async fn the_plain_text_of_an_encrypted_file_is_never_stored() {
    let world = World::new();
    world.sh("git config filter.crypt.clean 'tr a-z n-za-m'; git config filter.crypt.smudge 'tr a-z n-za-m'
        echo '*.key filter=crypt' >.gitattributes; echo password >a.key");
    world.turn(&world.shared(), 1, "echo password two >a.key").await;
    world.workspaces.rollback(&world.shared(), &[1], &[]).await.unwrap();
    assert_eq!(world.sh("cat a.key"), "password");
    assert!(!world.sh("git cat-file --batch --batch-all-objects").contains("password"));
}

#[tokio::test]
async fn a_filter_that_fails_changes_nothing_and_the_retry_works() {
    let world = World::new();
    world.with_filters();
    let location = world.worktree("fix").await;
    sh(&location.cwd, "echo agent >a.txt; echo old >m.big; git add -A; git commit -qm Big");
    world.sh("git merge -q rouse/fix");
    sh(&location.cwd, "echo again >a.txt; echo new >m.big; git commit -qam Again");
    world.sh("git config filter.big.smudge false");
    let before = contents(&world.project);
    assert_eq!(world.workspaces.merge(&location).await.unwrap_err().code, RefusalCode::GitFailed);
    assert_eq!(contents(&world.project), before);
    world.with_filters();
    assert_eq!(world.workspaces.merge(&location).await.unwrap().files, ["a.txt", "m.big"]);
}

#[tokio::test]
async fn a_file_that_is_saved_during_a_merge_stops_it_and_the_rest_is_taken_back() {
    let world = World::new();
    let location = world.worktree("fix").await;
    sh(&location.cwd, "rm .gitignore; mkdir -p 0/deep; touch 0/deep/new; echo agent >a.txt");
    let editor = format!(
        "case \"$*\" in *checkout-index*--prefix*) echo user >>{}/a.txt; esac",
        world.project.display()
    );
    let location = Location { search_path: world.path_with_git(&editor), ..location };
    assert!(world.workspaces.merge(&location).await.unwrap_err().message.contains("being edited"));
    assert_eq!(world.sh("git status -s; ls; tail -1 a.txt"), " M a.txt\na.txt\nuser");
}

#[tokio::test]
async fn with_git_lfs_a_rollback_needs_no_object_that_a_prune_removes() {
    let world = World::new();
    if which::which("git-lfs").is_err() {
        return eprintln!("skipped: Git LFS is not on the PATH");
    }
    world.sh("git lfs install --local --skip-repo; git lfs track '*.bin'; echo 1 >a.bin
        git add -A; git commit -qm Large; echo 2 >a.bin; echo 2 >b.bin");
    world.turn(&world.shared(), 1, "echo 3 >a.bin; rm b.bin").await;
    world.sh("git lfs prune; git gc -q --prune=now");
    world.workspaces.rollback(&world.shared(), &[1], &[]).await.unwrap();
    assert_eq!(
        world.sh("cat a.bin b.bin; git show refs/rouse/shared/undo:a.bin; git checkout -q ."),
        "2\n2\n3"
    );

    let location = world.worktree("fix").await;
    world.turn(&location, 1, "echo 4 >>a.bin; echo 5 >c.bin").await;
    world.workspaces.merge(&location).await.unwrap();
    assert_eq!(world.sh("cat a.bin c.bin"), "1\n4\n5");
}

#[tokio::test]
async fn an_archive_keeps_what_git_leaves_out() {
    let world = World::new();
    world.with_filters();
    let location = world.worktree("fix").await;
    sh(&location.cwd, "(echo cell; echo output) >n.nb; chmod 600 n.nb");
    world.workspaces.retire(&location).await.unwrap();
    world.workspaces.merge(&location).await.unwrap();
    world.workspaces.ensure(&location).await.unwrap();
    for dir in [&world.project, cwd(&location)] {
        assert_eq!(sh(dir, "cat n.nb; ls -l n.nb | cut -c2-10"), "cell\noutput\nrw-------");
    }
}
