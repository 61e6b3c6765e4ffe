use super::*;

#[tokio::test]
async fn a_repository_is_found_from_a_subfolder_and_from_a_worktree() {
    let world = World::new();
    let location = world.worktree("fix").await;
    sh(&location.cwd, "mkdir -p deep/.git");
    let found = repository_of(&cwd(&location).join("deep")).unwrap().unwrap();
    assert_eq!((found.top, found.project), (location.cwd, text(&world.project)));
    assert_eq!(repository_of(&world.project).unwrap().unwrap().project, text(&world.project));
    assert!(repository_of(&world.root).unwrap().is_none());
}

#[tokio::test]
async fn a_base_that_cannot_be_had_says_why() {
    let world = World::new();
    let head = resolve_base(&world.project, "main", Default::default()).await;
    assert_eq!(head, Ok(world.sh("git rev-parse HEAD")));
    sh(&world.root, "git init -q fresh");
    for (dir, revision, cause) in [
        ("", "HEAD", "not in a git repository"),
        ("fresh", "HEAD", "has no commit"),
        ("project", "nowhere", "names no commit"),
        ("project", "--all", "names no commit"),
        ("project", "^HEAD", "names no commit"),
        ("project", "", "names no commit"),
    ] {
        let refusal =
            resolve_base(&world.root.join(dir), revision, Default::default()).await.unwrap_err();
        assert!(refusal.message.contains(cause), "{revision}: {refusal}");
    }
}

#[tokio::test]
async fn a_root_starts_from_its_base_and_a_child_from_its_parents_files() {
    let world = World::new();
    world.sh("touch uncommitted");
    let parent = world.worktree("auth").await;
    assert_eq!(sh(&parent.cwd, "ls; git status -sb"), "a.txt\n## rouse/auth");
    sh(&parent.cwd, "echo draft >draft; rm a.txt; touch build.log");
    let child = world.child(&parent).await;
    assert_eq!(sh(&child.cwd, "ls; git status -sb"), "draft\n## rouse/auth.1");
    assert!(world.changed(&child, None).await.is_empty());
    assert_eq!(sh(&parent.cwd, "git status -s"), " D a.txt\n?? draft");
}

#[tokio::test]
async fn a_subfolder_that_git_does_not_keep_is_made() {
    let world = World::new();
    let mut location = world.location("fix", "fix");
    location.cwd.push_str("/empty/folder");
    world.workspaces.ensure(&location).await.unwrap();
    world.turn(&location, 1, "touch here ../../there").await;
    assert_eq!(
        world.workspaces.merge(&location).await.unwrap().files,
        ["empty/folder/here", "there"]
    );
}

#[tokio::test]
async fn a_branch_name_that_is_taken_is_passed_over() {
    for (taken, chosen) in
        [("rouse/fix", "rouse/fix-2"), ("rouse/fix/old", "rouse/fix-2"), ("rouse", "rouse-fix")]
    {
        let world = World::new();
        world.sh(&format!("git branch {taken}"));
        let location = world.worktree("fix").await;
        assert_eq!(world.workspaces.ensure(&location).await.unwrap(), chosen);
        sh(&location.cwd, "touch new");
        world.workspaces.retire(&location).await.unwrap();
        assert_eq!(world.sh(&format!("git diff --name-only {taken} {chosen}")), "new");
    }
}

#[tokio::test]
async fn a_thread_never_takes_the_branch_of_a_later_one_with_its_name() {
    let world = World::new();
    let (old, new) = (world.location("old", "fix"), world.location("new", "fix"));
    world.workspaces.ensure(&old).await.unwrap();
    sh(&old.cwd, "touch old");
    world.workspaces.retire(&old).await.unwrap();
    world.sh("git merge -q rouse/fix; git branch -d rouse/fix");
    assert_eq!(world.workspaces.ensure(&new).await.unwrap(), "rouse/fix");
    sh(&new.cwd, "git merge -q main; touch new");
    world.workspaces.retire(&new).await.unwrap();
    assert_eq!(world.workspaces.ensure(&old).await.unwrap(), "rouse/fix-2");
    assert_eq!(sh(&old.cwd, "ls"), "a.txt\nold");
}

#[tokio::test]
async fn one_that_was_removed_by_hand_comes_back_as_last_seen() {
    for removal in
        ["rm -r ../home/worktrees", "git worktree remove -f fix; git branch -D rouse/fix"]
    {
        let world = World::new();
        world.sh("git worktree add -q ../unplugged; rm -r ../unplugged");
        let location = world.worktree("fix").await;
        world.turn(&location, 1, "touch one; git add one; git commit -qm One; touch two").await;
        world.sh(removal);
        assert_eq!(world.changed(&location, None).await, ["one", "two"]);
        assert_eq!(world.workspaces.ensure(&location).await.unwrap(), "rouse/fix");
        assert_eq!(sh(&location.cwd, "ls"), "a.txt\none\ntwo");
        assert!(world.sh("git worktree list").contains("unplugged"));
    }
}

#[tokio::test]
async fn a_folder_that_git_has_lost_is_never_deleted() {
    let world = World::new();
    let location = world.worktree("fix").await;
    sh(&location.cwd, "touch precious; rm .git");
    assert!(world.workspaces.ensure(&location).await.unwrap_err().message.contains("no longer"));
    assert!(world.workspaces.retire(&location).await.unwrap_err().to_string().contains("was kept"));
    assert!(cwd(&location).join("precious").exists());
}

#[tokio::test]
async fn a_bare_repositorys_worktree_can_be_the_origin() {
    let world = World::new();
    sh(
        &world.root,
        "git clone -q --bare project bare.git; git -C bare.git worktree add -q ../main",
    );
    let Repository { top, project } = repository_of(&world.root.join("main")).unwrap().unwrap();
    let mut location = world.location("fix", "fix");
    let worktree = location.worktree.as_mut().unwrap();
    (worktree.origin, worktree.project) = (top, project);
    world.workspaces.ensure(&location).await.unwrap();
    sh(&location.cwd, "touch new");
    world.workspaces.retire(&location).await.unwrap();
    assert_eq!(world.workspaces.merge(&location).await.unwrap().files, ["new"]);
}

/// Fails the first call of git in a worktree's life, then the second, and so on.
#[tokio::test]
async fn whichever_git_call_fails_a_repeat_finishes_the_job() {
    for failing in 1.. {
        let world = World::new();
        let calls = world.root.join("calls").display().to_string();
        let script = format!("echo >>{calls}; [ $(wc -l <{calls}) -ne {failing} ] || exit 128");
        let location =
            Location { search_path: world.path_with_git(&script), ..world.location("fix", "fix") };
        let (workspaces, mut failures) = (&world.workspaces, 0);
        while workspaces.ensure(&location).await.is_err() && failures < 2 {
            failures += 1;
        }
        sh(&location.cwd, "touch new");
        while workspaces.retire(&location).await.is_err() && failures < 2 {
            failures += 1;
        }
        let left = "git diff --name-only main rouse/fix; git branch; ls ../home/worktrees";
        assert_eq!(world.sh(left), "new\n* main\n  rouse/fix", "call {failing}");
        if failures == 0 {
            assert!(failing > 10);
            break;
        }
    }
}

#[tokio::test]
async fn one_that_was_half_made_is_made_again() {
    let world = World::new();
    let reached = world.root.join("reached");
    let hang = format!("case \"$*\" in *read-tree*) touch {}; sleep 600; esac", reached.display());
    let location = world.location("fix", "fix");
    let slow = Location { search_path: world.path_with_git(&hang), ..location.clone() };
    let checking_out = async {
        while !reached.exists() {
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
    };
    tokio::select! {
        made = world.workspaces.ensure(&slow) => panic!("{made:?}"),
        () = checking_out => {}
    }
    assert_eq!(world.workspaces.ensure(&location).await.unwrap(), "rouse/fix");
    assert_eq!(sh(&location.cwd, "ls . ..; git status -s"), ".:\na.txt\n\n..:\nfix");
}
