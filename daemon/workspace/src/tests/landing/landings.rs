use super::*;
use crate::landing::fast_forward::Move;
use crate::{LocationExt, When, Workspaces, crash};

#[tokio::test]
async fn a_landing_moves_the_checkout_beside_the_users_edits_and_runs_no_hook() {
    let world = World::new();
    world.sh(AWKWARD_BEFORE);
    let job = world.job("fix", AWKWARD).await;
    world.sh("for hook in post-merge post-checkout reference-transaction post-index-change; do
        printf '#!/bin/sh\\ntouch \"%s/ran\"' \"$PWD/..\" >.git/hooks/$hook; chmod +x .git/hooks/$hook; done
        echo mine >>a.txt; touch -t 203001010000 tool");
    let candidate = world.land(&job).await;
    assert!(!world.root.join("ran").exists());
    assert_eq!(
        world.sh("git rev-parse HEAD; git status --porcelain"),
        candidate.commit + "\n M a.txt"
    );
    world.sh("git checkout -q a.txt");
    assert_eq!(contents(&world.project), contents(cwd(&job.location)));

    assert!(world.workspaces.retire_landed(&job.location).await.unwrap());
    world.workspaces.retire(&job.location).await.unwrap();
    assert_eq!(world.sh("git branch --format='%(refname:short)'"), "main");
    assert!(!cwd(&job.location).exists());
}

#[tokio::test]
async fn a_kill_at_any_step_of_clearing_away_a_landed_job_leaves_no_branch() {
    for step in 0.. {
        let world = World::new();
        let job = world.job("fix", "echo job >a.txt").await;
        world.workspaces.checkpoint(&job.location, 1, When::After).await.unwrap();
        world.land(&job).await;
        let home = rouse_os::home::Home::at(&world.root.join("home"));
        let (killed, location) = (Workspaces::new(&home), job.location.clone());
        crash::arm(&world.root, step);
        let ended = tokio::spawn(async move { killed.retire_landed(&location).await }).await;
        crash::disarm(&world.root);

        if !world.workspaces.retire_landed(&job.location).await.unwrap() {
            world.workspaces.retire(&job.location).await.unwrap();
        }
        assert_eq!(world.sh("git branch --format='%(refname:short)'"), "main", "at {step}");
        assert!(!cwd(&job.location).exists());
        if ended.is_ok() {
            assert!(step > 3);
            break;
        }
    }
}

#[tokio::test]
async fn nothing_uncommitted_or_ignored_is_overwritten() {
    for (user, path) in [
        ("echo mine >>a.txt", "a.txt"),
        ("echo mine >>a.txt; git add a.txt", "a.txt"),
        ("echo mine >>a.txt; git update-index --assume-unchanged a.txt", "a.txt"),
        ("echo mine >new", "new"),
        ("echo mine >kept.log", "kept.log"),
        ("mkdir new; echo mine >new/x.log", "new/x.log"),
        ("echo mine >dir.log", "dir.log"),
    ] {
        let world = World::new();
        let agent = "echo job >a.txt; mkdir dir.log; touch new kept.log dir.log/x; git add -Af";
        let job = world.job("fix", agent).await;
        let candidate = world.candidate(&job).await;
        world.sh(user);
        let before = contents(&world.project);
        let refusal = world.workspaces.land(&job, &candidate).await.unwrap_err();
        assert!(refusal.message.contains(path), "{user}: {refusal:?}");
        assert_eq!(contents(&world.project), before, "{user}");
        assert_eq!(world.sh("git rev-parse main"), candidate.parent);
    }
}

#[tokio::test]
async fn an_unfinished_operation_on_the_target_is_in_the_way() {
    let world = World::new();
    world.sh("git checkout -qb side; echo side >a.txt; git commit -qam Side; git checkout -q main");
    ["echo 1 >a.txt", "echo 2 >a.txt", "echo 3 >a.txt"].iter().for_each(|it| world.commit(it));
    let job = world.job("fix", "echo 1 >one").await;
    let candidate = world.candidate(&job).await;
    for (operation, begin, end) in [
        ("rebase", "side", "--abort"),
        ("merge", "side", "--abort"),
        ("bisect", "start main main~3", "reset"),
    ] {
        world.sh(&format!("git {operation} {begin} || true"));
        let refusal = world.workspaces.land(&job, &candidate).await.unwrap_err();
        assert!(refusal.message.starts_with(&format!("A {operation} on main")), "{refusal:?}");
        world.sh(&format!("git {operation} {end}"));
    }
    world.land(&job).await;
}

#[tokio::test]
async fn the_target_moves_wherever_it_is_checked_out_or_nowhere() {
    let world = World::new();
    world.sh("git checkout -qb other");
    world.land(&world.job("one", "echo 1 >one").await).await;
    world.sh("git worktree add -q ../elsewhere main");
    world.land(&world.job("two", "echo 2 >two").await).await;
    assert_eq!(
        world.sh("ls; git status -s; cd ../elsewhere; git status -s; cat one two"),
        "a.txt\n1\n2"
    );
}

#[tokio::test]
async fn a_moved_target_or_an_edited_worktree_makes_a_candidate_stale() {
    let world = World::new();
    world.commit("echo 1 >earlier");
    let job = world.job("fix", "echo 1 >one").await;
    let edit = format!("echo 2 >>{}/one", job.location.cwd);
    for change in ["git commit -q --allow-empty -m User", "git reset -q --hard HEAD~", &edit] {
        let candidate = world.candidate(&job).await;
        let tip = world.sh(&format!("{change}; git rev-parse main"));
        assert_eq!(world.workspaces.land(&job, &candidate).await, Ok(LandOutcome::Stale));
        assert_eq!(world.sh("git rev-parse main; git status -s"), tip);
    }
}

#[tokio::test]
async fn a_swap_that_loses_the_race_takes_its_files_back() {
    let world = World::new();
    let mut job = world.job("fix", "echo 1 >one; echo job >a.txt").await;
    let candidate = world.candidate(&job).await;
    let rival = world.sh("git commit-tree -m Rival -p main main^{tree}");
    let git = which::which("git").unwrap();
    let race = format!("{} update-ref refs/heads/main {rival}", git.display());
    job.location.search_path = world.path_with_git(&format!("case $* in *rouse:*) {race};; esac"));
    assert_eq!(world.workspaces.land(&job, &candidate).await, Ok(LandOutcome::Stale));
    assert_eq!(world.sh("git rev-parse main; git status -s"), rival);
}

#[tokio::test]
async fn a_landing_that_was_cut_short_is_finished() {
    let whole = "git read-tree -m -u HEAD $NEW";
    for cut in ["", "rm a.txt", "rm blob; seq 3 >a.txt; echo 1 >one", whole, "git merge -q $NEW"] {
        let world = World::new();
        world.sh(AWKWARD_BEFORE);
        let job = world.job("fix", &format!("{AWKWARD}; seq 30 >a.txt; echo 1 >one")).await;
        let candidate = world.candidate(&job).await;
        let Candidate { commit, parent, .. } = &candidate;
        world.sh(&format!("NEW={commit}; printf '{parent} {commit}' >.git/rouse-moving; {cut}"));
        assert_eq!(world.workspaces.land(&job, &candidate).await, Ok(LandOutcome::Landed), "{cut}");
        assert_eq!(
            world.sh("git rev-parse main; git status -s; test ! -e .git/rouse-moving"),
            *commit
        );
    }
}

#[tokio::test]
async fn an_edit_after_a_crash_is_not_taken_for_half_a_landing() {
    let world = World::new();
    let job = world.job("fix", "seq 30 >a.txt").await;
    let candidate = world.candidate(&job).await;
    let Candidate { commit, parent, .. } = &candidate;
    world.sh(&format!("printf '{parent} {commit}' >.git/rouse-moving; echo mine >a.txt"));
    world.workspaces.land(&job, &candidate).await.unwrap_err();
    assert_eq!(world.sh("cat a.txt"), "mine");
}

#[tokio::test]
async fn a_landing_is_not_repeated_even_if_the_user_has_undone_it() {
    let world = World::new();
    let job = world.job("fix", "echo 1 >one").await;
    let candidate = world.land(&job).await;
    world.sh("git reset -q --hard HEAD~");
    assert_eq!(world.workspaces.land(&job, &candidate).await, Ok(LandOutcome::Landed));
    assert_eq!(world.sh("git rev-parse main"), candidate.parent);
}

#[tokio::test]
async fn an_agent_that_has_checked_out_the_target_is_not_in_its_own_way() {
    let world = World::new();
    world.sh("git switch -qc elsewhere");
    let job = world.job("fix", "git switch -q main; echo 1 >one").await;
    let candidate = world.land(&job).await;
    assert_eq!(world.sh("git rev-parse main"), candidate.commit);
}

#[tokio::test]
async fn a_branch_that_is_checked_out_during_a_landing_gets_none_of_its_files() {
    let world = World::new();
    let job = world.job("fix", "echo 1 >one").await;
    let Candidate { parent, commit, .. } = world.candidate(&job).await;
    world.sh("git switch -qc other");
    let git = job.location.git(&world.project);
    let step = Move { branch: "refs/heads/main", old: &parent, new: &commit, reason: "test" };
    step.perform(&git, std::slice::from_ref(&git), "").await.unwrap_err();
    assert_eq!(world.sh("git status --porcelain; git rev-parse main"), parent);
}

#[tokio::test]
async fn work_that_did_not_land_keeps_its_branch() {
    let world = World::new();
    let job = world.job("fix", "echo 1 >one").await;
    world.land(&job).await;
    sh(&job.location.cwd, "echo late >two");
    assert!(!world.workspaces.retire_landed(&job.location).await.unwrap());
    world.workspaces.retire(&job.location).await.unwrap();
    assert_eq!(world.sh("git show rouse/fix:two"), "late");
}

#[tokio::test]
async fn a_target_is_the_checked_out_branch_or_a_valid_name() {
    let world = World::new();
    let target = |onto| job_target(&world.project, onto, Default::default());
    assert_eq!(target(None).await, Ok(("main".into(), true)));
    assert_eq!(target(Some("night")).await, Ok(("night".into(), false)));
    create_target(&world.project, "night", Default::default()).await.unwrap();
    create_target(&world.project, "main/below", Default::default()).await.unwrap_err();
    assert_eq!(target(Some("night")).await, Ok(("night".into(), true)));
    world.sh("git checkout -q --detach");
    for onto in [None, Some("HEAD"), Some("-f"), Some("a b"), Some("main~1"), Some("")] {
        assert!(target(onto).await.unwrap_err().hint.unwrap().contains("--onto"), "{onto:?}");
    }
}
