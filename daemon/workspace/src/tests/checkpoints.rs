use std::time::Duration;

use super::*;

#[tokio::test]
async fn a_checkpoint_has_tracked_and_untracked_files_and_leaves_git_alone() {
    let world = World::new();
    world.sh("echo 1 >kept.log; git add -f kept.log; git commit -qm Log
        echo x >>a.txt; git stash -q; echo staged >staged; git add staged");
    let before = (world.git_state(), world.sh("git log --all --oneline"));
    let location = world.shared();
    world.turn(&location, 1, "echo 2 >kept.log; echo new >new; echo no >other.log; rm a.txt").await;
    assert_eq!(world.changed(&location, Some(1)).await, ["a.txt", "kept.log", "new"]);
    assert_eq!((world.git_state(), world.sh("git log --all --oneline")), before);
    assert_eq!(
        world.sh("git gc -q --prune=now; git show refs/rouse/shared/turn/1/after:new"),
        "new"
    );
    assert_eq!(sh(&world.root, "ls home/cache/git"), "");
}

#[tokio::test]
async fn the_users_hooks_and_settings_change_nothing() {
    let world = World::new();
    world.sh("for hook in reference-transaction post-checkout post-index-change pre-commit watch; do
            printf '#!/bin/sh\\ntouch %s/ran; exit 1' \"$PWD\" >.git/hooks/$hook; chmod +x .git/hooks/$hook
        done
        for setting in 'commit.gpgSign true' 'gpg.program false' 'user.useConfigOnly true' \
            'diff.external false' 'diff.noprefix true' 'color.ui always' 'core.splitIndex true' \
            'core.autocrlf input' 'core.safecrlf true' \"core.fsmonitor $PWD/.git/hooks/watch\"
        do git config $setting; done");
    let location = world.worktree("fix").await;
    world.turn(&location, 1, "edit s/^1$/agent/ a.txt; printf 'dos\\r\\n' >dos").await;
    let patch = world.workspaces.diff(&location, None).await.unwrap().patch;
    assert!(patch.starts_with("diff --git a/a.txt b/a.txt\n") && patch.contains("\n+agent\n"));
    world.sh("echo user >>a.txt");
    assert_eq!(world.workspaces.merge(&location).await.unwrap().files, ["a.txt", "dos"]);
    world.workspaces.retire(&location).await.unwrap();
    assert!(!world.project.join("ran").exists());
}

#[tokio::test]
async fn outside_a_repository_no_process_starts() {
    let world = World::new();
    let path = world.path_with_git(&format!("touch {}/ran", world.root.display()));
    let location = Location { cwd: text(&world.root), search_path: path, ..world.shared() };
    world.turn(&location, 1, "echo new >new").await;
    world.workspaces.forget(&location, None).await.unwrap();
    let refusal = world.workspaces.diff(&location, None).await.unwrap_err();
    assert_eq!(refusal.code, RefusalCode::NotARepository);
    assert!(!world.root.join("ran").exists());
}

#[tokio::test]
async fn it_works_with_no_commit_in_mid_conflict_and_around_an_empty_nested_repository() {
    let world = World::new();
    let location = Location { cwd: text(&world.root.join("fresh")), ..world.shared() };
    sh(&world.root, "git init -q fresh");
    world.turn(&location, 1, "echo new >new; git init -q inner").await;
    assert_eq!(world.changed(&location, None).await, ["new"]);

    world.sh("git checkout -qb side; echo side >a.txt; git commit -qam Side; git checkout -q main
        echo main >a.txt; git commit -qam Main; git merge side || true");
    world.turn(&world.shared(), 1, "echo both >a.txt").await;
    assert_eq!(world.changed(&world.shared(), None).await, ["a.txt"]);
    assert_eq!(world.sh("git status --porcelain"), "UU a.txt");
}

#[tokio::test]
async fn a_run_that_is_taken_up_again_keeps_its_start_and_shows_its_work_so_far() {
    let (world, run) = (World::new(), 1);
    let location = world.shared();
    world.turn(&location, run, "touch one").await;
    world.workspaces.checkpoint(&location, run, When::Before).await.unwrap();
    world.sh("touch two");
    assert_eq!(world.changed(&location, Some(run)).await, ["one", "two"]);
    assert_eq!(world.changed(&location, None).await, ["one", "two"]);
    world.turn(&location, 2, "touch three").await;
    assert_eq!(world.changed(&location, Some(run)).await, ["one", "two"]);
}

#[tokio::test]
async fn a_shared_threads_diff_leaves_out_files_that_only_the_user_changed() {
    let world = World::new();
    let location = world.shared();
    world.sh("touch before");
    world.turn(&location, 3, "touch one").await;
    world.sh("touch between; rm a.txt");
    world.turn(&location, 1, "true").await;
    world.turn(&location, 2, "touch two").await;
    world.sh("touch after");
    assert_eq!(world.changed(&location, None).await, ["one", "two"]);
}

#[tokio::test]
async fn a_huge_patch_is_cut_and_says_how_to_get_the_rest() {
    let world = World::new();
    world.turn(&world.shared(), 1, "seq 500000 >big; echo last >z").await;
    let diff = world.workspaces.diff(&world.shared(), None).await.unwrap();
    assert_eq!(diff.files, ["big", "z"]);
    let (_, command) = diff.patch.split_once("For all of it: ").unwrap();
    assert!(world.sh(command.trim_end().trim_end_matches(']')).ends_with("+last"));
}

#[tokio::test]
async fn a_git_that_hangs_is_ended_and_not_tried_again_for_a_while() {
    let mut world = World::new();
    world.workspaces.backoff.limit = Duration::from_millis(500);
    let pids = world.root.join("pids");
    let hang = format!("trap '' TERM; sleep 600 & echo $! >>{}; wait", pids.display());
    let location = Location { search_path: world.path_with_git(&hang), ..world.shared() };
    let notice =
        world.workspaces.checkpoint(&location, 1, When::Before).await.unwrap_err().to_string();
    assert!(notice.contains("given up") && notice.contains("5 min"), "{notice}");
    assert_eq!(world.workspaces.checkpoint(&location, 1, When::After).await, Ok(()));
    let notice =
        world.workspaces.checkpoint(&location, 2, When::Before).await.unwrap_err().to_string();
    assert!(notice.contains("next try"), "{notice}");
    assert_eq!(sh(&world.root, "ls home/cache/git"), "");
    sh(
        &world.root,
        "touch pids; for pid in $(cat pids); do tries=0
        while ps -o stat= -p $pid | grep -qv Z; do [ $((tries += 1)) -lt 600 ]; sleep 0.05; done
    done",
    );
}

#[tokio::test]
async fn a_failure_is_a_notice_in_gits_words() {
    let world = World::new();
    let path = world.path_with_git("echo 'fatal: disk on fire' >&2; exit 128");
    let location = Location { search_path: path, ..world.shared() };
    let notice =
        world.workspaces.checkpoint(&location, 1, When::After).await.unwrap_err().to_string();
    assert!(notice.contains("after this turn") && notice.contains("disk on fire"), "{notice}");
}

#[tokio::test]
async fn forgetting_drops_only_what_was_named() {
    let world = World::new();
    let (location, other) = (world.shared(), Location { key: "shared2".into(), ..world.shared() });
    world.turn(&location, 1, "touch one").await;
    world.turn(&location, 2, "touch two").await;
    world.turn(&other, 1, "touch three").await;
    world.workspaces.forget(&location, Some(&[1])).await.unwrap();
    let refusal = world.workspaces.diff(&location, Some(1)).await.unwrap_err();
    assert_eq!(refusal.code, RefusalCode::CheckpointNotFound);
    assert_eq!(world.changed(&location, None).await, ["one", "two"]);
    world.workspaces.forget(&location, None).await.unwrap();
    assert_eq!(world.sh("git for-each-ref refs/rouse/shared"), "");
    assert_eq!(world.changed(&other, None).await, ["three"]);
}

#[tokio::test]
async fn in_a_large_new_worktree_only_the_changed_files_are_read() {
    let world = World::new();
    world.sh("mkdir many; cd many; seq 3000 | xargs touch; git add -A; git commit -qm Many");
    let location = world.worktree("fix").await;
    // Git gives a clean filter each file that it reads.
    world.sh("echo 'many/9* filter=spy' >.git/info/attributes
        git config filter.spy.clean \"echo %f >>$PWD/../read; cat\"");
    world.turn(&location, 1, "echo new >many/900").await;
    assert_eq!(sh(&world.root, "sort -u read"), "many/900");
}

#[tokio::test]
async fn a_checkpoint_does_not_list_the_earlier_turns() {
    let world = World::new();
    world.turn(&world.shared(), 1, "true").await;
    let path = world.path_with_git("case \"$*\" in *for-each-ref*) exit 128; esac");
    world.turn(&Location { search_path: path, ..world.shared() }, 2, "touch new").await;
    assert_eq!(world.changed(&world.shared(), Some(2)).await, ["new"]);
}

#[tokio::test]
async fn one_that_is_given_up_leaves_no_half_written_object() {
    let mut world = World::new();
    world.workspaces.backoff.limit = Duration::from_secs(1);
    world.sh("git config core.bigFileThreshold 1k; git config filter.slow.clean 'sleep 600'
        echo 'z filter=slow' >.gitattributes; seq 9999 >big; echo z >z");
    let ended = world.workspaces.checkpoint(&world.shared(), 1, When::Before).await;
    assert!(matches!(ended, Err(CheckpointError::TimedOut { .. })));
    assert_eq!(world.sh("find .git -name 'tmp_*'"), "");
}

#[tokio::test]
async fn rouses_own_folders_are_in_no_checkpoint() {
    for rules in ["", "state"] {
        let mut world = World::new();
        world.sh(&format!("mkdir state; echo {rules} >>.gitignore"));
        world.workspaces = Workspaces::new(&Home::at(&world.project.join("state")));
        world.turn(&world.shared(), 1, "touch new state/state.redb").await;
        assert_eq!(world.changed(&world.shared(), None).await, ["new"]);
    }
}

#[tokio::test]
async fn hooks_that_are_defined_in_config_do_not_run() {
    let world = World::new();
    world.sh("git config hook.spy.command \"touch $PWD/../ran; true\"
        for event in reference-transaction post-checkout post-index-change
        do git config --add hook.spy.event $event; done");
    let location = world.worktree("fix").await;
    world.turn(&location, 1, "touch new").await;
    world.workspaces.merge(&location).await.unwrap();
    world.workspaces.retire(&location).await.unwrap();
    assert!(!world.root.join("ran").exists());
}
