//! Kills the daemon again and again while it lands real commits, then checks promises 6 to 10.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use super::*;
use crate::harness::Turn;

#[test]
fn a_few_kills_lose_no_landing_and_repeat_none() {
    soak(6, 10, 1);
}

#[test]
#[ignore = "takes minutes: `make soak` runs it"]
fn soak_with_three_hundred_kills() {
    let seed = std::env::var("ROUSE_SEED").map(|seed| seed.parse().expect("a number"));
    soak(100, 300, seed.unwrap_or_else(|_| fastrand::u64(..)));
}

#[test]
fn a_kill_on_either_side_of_each_step_of_a_landing_lands_once() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(CHECK, "");
    let git = fs::read_link(rouse.bin().join("git")).unwrap();
    // While `~/trap` names its arguments, git waits there to be killed, before or after its work.
    let script = format!(
        r#"pause() {{ case "$*" in $(cat ~/trap 2>/dev/null)) rm ~/trap; sleep 600;; esac; }}
        test -e ~/trap || exec {git:?} "$@"
        pause before "$@"; {git:?} "$@" || exit; pause after "$@""#
    );
    rouse.fake_program("git", &script);
    let steps = ["before*read-tree?-m*", "after*read-tree?-m*", "after*rouse:?land*"];
    for (n, step) in steps.into_iter().enumerate() {
        let name = format!("job{n}");
        let turn = backlog.begin(&name, &[]);
        fs::write(backlog.file("trap"), step).unwrap();
        turn.write(&[("a.txt", &name), (&name, "")]);
        until("git to pause", || !backlog.file("trap").exists());
        rouse.restart(Signal::KILL);
        backlog.await_job(&name, Landed);
        assert_eq!(backlog.repo.git(&["status", "--porcelain"]), "", "{step}");
    }
    assert_eq!(backlog.landed("main"), ["job0", "job1", "job2"]);
}

/// Job N comes after job N-3. Every third fails its first check, and odd ones all edit one line.
/// The agent goes by its files alone, since a restart may send it any prompt again.
fn work(turn: &Turn, folder: &Path) -> std::io::Result<()> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let digits =
        name.split('j').nth(1).unwrap_or_default().chars().take_while(char::is_ascii_digit);
    let n: usize = digits.collect::<String>().parse().expect("a job's worktree");
    let own = folder.join(format!("j{n}"));
    if own.exists() {
        let _ = fs::remove_file(folder.join("broken"));
    } else if n.is_multiple_of(3) {
        fs::write(folder.join("broken"), "")?;
    }
    let has_earlier = n < 3 || folder.join(format!("j{}", n - 3)).exists();
    if !own.exists() {
        fs::write(own, if has_earlier { "ok" } else { "started too soon" })?;
    }
    if n % 2 == 1 {
        let shared = fs::read_to_string(folder.join("a.txt"))?;
        let mine = format!("j{n}");
        let lines = shared.lines().filter(|line| line.starts_with('j')).chain([&*mine]);
        let lines: BTreeSet<_> = lines.map(|line| format!("{line}\n")).collect();
        fs::write(folder.join("a.txt"), String::from_iter(lines))?;
    }
    turn.finish("Done.");
    Ok(())
}

fn soak(jobs: usize, kills: usize, seed: u64) {
    println!("ROUSE_SEED={seed}");
    let mut rng = fastrand::Rng::with_seed(seed);
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(CHECK, "max_fixes = 100");
    backlog.repo.write("b.txt", "the user's edit");
    backlog.repo.write("user.log", "ignored");
    rouse.agents.on_prompt(|turn| {
        turn.think("on it");
        // An agent that was killed has no folder, and does nothing more.
        if let Some(folder) = turn.try_cwd() {
            work(&turn, &folder).unwrap();
        }
    });
    let after = |n: usize| n.checked_sub(3).map(|earlier| format!("  after: j{earlier}\n"));
    let item = |n| format!("- Job {n}\n  name: j{n}\n{}", after(n).unwrap_or_default());
    let list: String = (0..jobs).map(item).collect();
    rouse.cli_with_input(&["job", "import", "-", "--agent", "fake"], list).ok();

    let is_finished = || {
        let all = backlog.jobs();
        for job in &all {
            // A turn that is cut too often fails. Nothing else may need a person.
            if job.state == Failed {
                rouse.cli(&["job", "retry", &job.name]).ok();
                rouse.run("job resume").ok();
            }
            assert_ne!(job.state, WaitingForReview, "{job:#?}");
        }
        all.iter().all(|job| job.state == Landed)
    };
    let mut killed = 0;
    while killed < kills && !is_finished() {
        let goal = rouse.sequence() + rng.u64(..25);
        until("progress", || rouse.sequence() >= goal || is_finished());
        std::thread::sleep(Duration::from_millis(rng.u64(..60)));
        rouse.restart(Signal::KILL);
        killed += 1;
    }
    for n in 0..jobs {
        until("a job to land", || is_finished() || backlog.job(&format!("j{n}")).state == Landed);
    }
    println!("{killed} kills");
    assert!(killed > 1, "the kills met no load");
    check_repository(&backlog, jobs);
}

fn check_repository(backlog: &Backlog, jobs: usize) {
    let (repo, mut landed) = (&backlog.repo, backlog.landed("main"));
    let mut names = Vec::from_iter((0..jobs).map(|n| format!("j{n}")));
    let odd = BTreeSet::from_iter(names.iter().skip(1).step_by(2).map(|name| format!("{name}\n")));
    assert_eq!(repo.read("a.txt").unwrap(), String::from_iter(odd));
    assert!(names.iter().all(|name| repo.read(name).unwrap() == "ok"));
    landed.sort();
    names.sort();
    assert_eq!(landed, names);
    // The branch has been at each of its commits in turn, and at no other.
    assert_eq!(repo.git(&["reflog", "--format=%H", "main"]), repo.git(&["rev-list", "main"]));
    assert_eq!(repo.git(&["status", "--porcelain", "--ignored"]), " M b.txt\n!! user.log\n");
    assert_eq!(repo.read("b.txt").unwrap(), "the user's edit");
    until_eq("the jobs' branches", "", || repo.git(&["branch", "--list", "rouse/*"]));
}
