use rouse_core::effect::CandidateOutcome::{Conflict, Empty, Markers, Unresolved};

use super::*;

#[tokio::test]
async fn a_candidate_is_one_commit_of_all_changes_on_todays_tip() {
    let world = World::new();
    world.sh("git config user.name Ada; git config user.email ada@example.com");
    let script = "echo 1 >one; git add one; git commit -qm One; seq 3 >two; rm a.txt; echo >x.log";
    let job = world.job("fix", script).await;
    world.commit("echo user >user");
    let summary = "Done.\0\n---\nRouse-Job: other";
    let draft = Draft { title: "Fix\nit", summary, with_patch: true, ..Draft::default() };
    let outcome = world.workspaces.candidate(&job, draft).await.unwrap();
    let CandidateOutcome::Made { candidate, files, patch } = outcome else { panic!("{outcome:?}") };

    let files = files.iter().map(|it| (&*it.path, it.deleted, it.insertions, it.deletions));
    let expected = [("a.txt", true, 0, 20), ("one", false, 1, 0), ("two", false, 3, 0)];
    assert_eq!(Vec::from_iter(files), expected);
    assert!(patch.contains("+++ b/two"), "{patch}");
    assert_eq!(
        world.sh(&format!("git log -1 --format='%P %an %ce%n%B' {}", candidate.commit)),
        world.sh("git rev-parse main")
            + " Ada ada@example.com\nFix it\n\nDone.\n ---\n Rouse-Job: other\n\nRouse-Job: fix"
    );
}

#[tokio::test]
async fn a_change_that_the_target_already_has_is_empty() {
    let world = World::new();
    let (idle, twin) = (world.job("idle", "").await, world.job("twin", "echo 1 >one").await);
    world.commit("echo 1 >one");
    assert_eq!([world.outcome(&idle).await, world.outcome(&twin).await], [Empty, Empty]);
}

#[tokio::test]
async fn commits_that_were_dropped_from_the_target_do_not_come_back() {
    let world = World::new();
    world.commit("echo key >secret");
    let job = world.job("fix", "echo 1 >one; git add one; git commit -qm One").await;
    world.sh("git reset -q --hard HEAD~");
    assert_eq!(world.files_in(&world.candidate(&job).await), "one");

    world.commit("echo key >another");
    world.workspaces.merge_target(&job).await.unwrap();
    world.sh("git reset -q --hard HEAD~");
    assert_eq!(world.files_in(&world.candidate(&job).await), "one");
}

#[tokio::test]
async fn an_agent_may_merge_the_target_itself_and_not_commit() {
    let world = World::new();
    let job = world.job("fix", "edit s/^5$/job/ a.txt; git commit -qam Job").await;
    world.commit("edit s/^5$/user/ a.txt");
    sh(&job.location.cwd, "git merge main || true");
    assert_eq!(world.outcome(&job).await, Markers(list("a.txt")));
    sh(&job.location.cwd, "seq 20 | sed s/^5$/both/ >a.txt");
    world.land(&job).await;
    assert_eq!(world.sh("sed -n 5p a.txt"), "both");
}

#[tokio::test]
async fn markers_keep_a_candidate_from_being_made_wherever_they_are_moved() {
    let world = World::new();
    let example = "printf '<<<<<<< HEAD\\n=======\\n>>>>>>> main\\n' >guide";
    let job = world.job("fix", &format!("edit s/^5$/job/ a.txt; {example}")).await;
    world.commit("edit s/^5$/user/ a.txt; echo user >user");
    assert_eq!(world.outcome(&job).await, Conflict(list("a.txt")));
    for _repeat in 0..2 {
        let conflicts = world.workspaces.merge_target(&job).await.unwrap();
        assert_eq!((conflicts.with_markers, conflicts.without_markers), (list("a.txt"), vec![]));
    }
    assert_eq!(world.outcome(&job).await, Markers(list("a.txt")));
    sh(&job.location.cwd, "test -e user; sed '/^<<</d' a.txt >b.txt; rm a.txt");
    assert_eq!(world.outcome(&job).await, Markers(list("b.txt")));
    sh(&job.location.cwd, "rm b.txt; seq 20 | sed s/^5$/both/ >a.txt");
    assert_eq!(world.files_in(&world.candidate(&job).await), "a.txt guide");
}

#[tokio::test]
async fn a_conflict_without_markers_must_be_touched_or_accepted() {
    let world = World::new();
    world.commit("printf '\\0' >blob");
    let job = world.job("fix", "printf '\\0job' >blob; echo more >>a.txt").await;
    world.commit("printf '\\0user' >blob; rm a.txt");
    let conflicts = world.workspaces.merge_target(&job).await.unwrap();
    assert_eq!(conflicts.without_markers, list("a.txt blob"));
    sh(&job.location.cwd, "rm a.txt");
    assert_eq!(world.outcome(&job).await, Unresolved(list("blob")));
    let draft = Draft { accept_unmarked: true, ..Draft::default() };
    let accepted = made(world.workspaces.candidate(&job, draft).await.unwrap());
    assert_eq!(world.files_in(&accepted), "blob");
}

#[tokio::test]
async fn merging_the_target_never_moves_a_branch_that_the_agent_switched_to() {
    let world = World::new();
    let job = world.job("fix", "git checkout -qb release; echo 1 >one").await;
    let release = world.sh("git rev-parse release");
    world.commit("echo user >user");
    world.workspaces.merge_target(&job).await.unwrap();
    assert_eq!(world.sh("git rev-parse release"), release);
    assert_eq!(
        sh(&job.location.cwd, "git branch --show-current; cat one user"),
        "rouse/fix\n1\nuser"
    );
}

#[tokio::test]
async fn what_setup_made_is_left_out_unless_the_agent_changed_it() {
    let world = World::new();
    let job = world.job("fix", "").await;
    let setup = "echo 1 >made; echo 2 >edited; echo setup >>a.txt";
    world.workspaces.note_before_setup(&job.location).await.unwrap();
    sh(&job.location.cwd, setup);
    world.workspaces.note_after_setup(&job.location).await.unwrap();
    sh(&job.location.cwd, "echo 3 >edited");
    assert_eq!(world.files_in(&world.candidate(&job).await), "edited");

    world.commit("echo user >>a.txt; echo user >made");
    world.workspaces.merge_target(&job).await.unwrap();
    assert_eq!(world.files_in(&world.candidate(&job).await), "edited");
}

#[tokio::test]
async fn a_file_that_setup_makes_and_the_user_then_commits_is_not_taken_back() {
    let world = World::new();
    let (job, setup) = (world.job("fix", "").await, "echo 1 >made; echo setup >>a.txt");
    world.workspaces.note_before_setup(&job.location).await.unwrap();
    sh(&job.location.cwd, setup);
    world.workspaces.note_after_setup(&job.location).await.unwrap();
    sh(&job.location.cwd, "echo 2 >edited");
    world.commit(setup);
    world.workspaces.merge_target(&job).await.unwrap();
    assert_eq!(world.files_in(&world.candidate(&job).await), "edited");
}

#[tokio::test]
async fn a_job_starts_only_from_the_work_that_it_comes_after() {
    let world = World::new();
    let landed = world.land(&world.job("first", "echo 1 >one").await).await.commit;
    let after = JobBase { after: vec![landed], ..JobBase::new("main".into()) };
    world.sh("git commit -q --amend -m Reworded");
    world.start("rewritten", after.clone()).await.unwrap();
    world.sh("git reset -q --hard HEAD~");
    let refusal = world.start("dropped", after).await.unwrap_err();
    assert!(refusal.message.starts_with("main lacks the commit"), "{refusal:?}");
}

#[tokio::test]
async fn a_job_is_stacked_on_all_the_branches_that_it_comes_after() {
    let world = World::new();
    let mut base = JobBase { stacked: true, ..JobBase::new("main".into()) };
    for name in ["left", "right"] {
        let job = world.job(name, &format!("echo >{name}")).await;
        let candidate = world.candidate(&job).await;
        for _repeat in 0..2 {
            let kept = world.workspaces.keep_on_branch(&job, &candidate).await;
            assert_eq!(kept, Ok(LandOutcome::Landed));
        }
        world.workspaces.retire(&job.location).await.unwrap();
        assert_eq!(world.sh(&format!("git rev-parse rouse/{name}")), candidate.commit);
        base.after.push(candidate.commit);
    }
    let top = world.start("top", base).await.unwrap();
    sh(&top.location.cwd, "cat left right >top");
    world.commit("echo user >user");
    assert_eq!(world.files_in(&world.candidate(&top).await), "top");
}
