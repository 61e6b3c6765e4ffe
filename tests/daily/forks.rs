use super::*;

#[test]
fn a_fork_has_the_words_and_the_files_of_its_turn_and_its_merge_brings_them() {
    let rouse = Rouse::start();
    let repo = project(&rouse);
    let original = named(&rouse, "job", Isolation::Worktree);
    for (word, file) in [("quince", "one.txt"), ("medlar", "two.txt")] {
        let (run, turn) = original.begin(word);
        folder(&original).write(file, word);
        turn.finish("Noted.");
        run.await_answer();
    }
    assert_eq!(rouse.run("fork job --turn 1").ok(), "job-fork\n");
    rouse.run("fork job --turn 3").fails(3);
    assert_eq!(folder(&original).read("two.txt").unwrap(), "medlar");
    rouse.run("delete job --yes").ok();

    let fork = rouse.find("job-fork");
    let (run, turn) = fork.begin("<which word>");
    assert!(turn.text.contains("User: quince") && !turn.text.contains("medlar"), "{}", turn.text);
    let read = |cursor: &Value| {
        turn.tool("thread_read", json!({"threadId": fork.id, "cursor": cursor})).unwrap()
    };
    assert_eq!(read(&read(&Value::Null)["nextCursor"])["messages"][0]["text"], "quince");
    turn.finish("quince");
    run.await_answer();
    assert_eq!(rouse.run("merge job-fork").ok(), "one.txt\n");
    assert_eq!(repo.read("two.txt"), None);
}

#[test]
fn a_fork_of_a_shared_thread_gets_a_worktree_only_in_a_repository() {
    let rouse = Rouse::start();
    let plain = named(&rouse, "plain", Isolation::Shared);
    edit(&plain, &[]);
    rouse.run("fork plain --name beside").ok();
    assert_eq!(rouse.find("beside").cwd(), plain.cwd());

    project(&rouse);
    let shared = named(&rouse, "shared", Isolation::Shared);
    edit(&shared, &[("new.txt", "first")]);
    edit(&shared, &[("new.txt", "second")]);
    rouse.run("fork shared --turn 1 --name apart").ok();
    assert_eq!(folder(&rouse.find("apart")).read("new.txt").unwrap(), "first");
}
