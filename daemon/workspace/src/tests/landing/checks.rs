use super::*;

#[tokio::test]
async fn a_check_worktree_has_exactly_the_commit_and_keeps_its_caches() {
    let world = World::new();
    let folder = text(&world.root.join("home/checks/0"));
    let mut seen = Vec::new();
    for (name, mess) in [
        ("one", "echo >cache.log; echo >stray; git init -q nested; echo >a.txt; git add a.txt"),
        ("two", "rm .git"),
        ("three", ""),
    ] {
        let job = world.job(name, &format!("echo >{name}")).await;
        let commit = world.candidate(&job).await.commit;
        let worktree = world.workspaces.check_worktree(&job, &folder, &commit).await.unwrap();
        seen.push(sh(worktree.folder(), &format!("git diff --exit-code {commit}; ls | xargs")));
        sh(worktree.folder(), mess);
    }
    assert_eq!(seen, ["a.txt one", "a.txt cache.log two", "a.txt three"]);
}
