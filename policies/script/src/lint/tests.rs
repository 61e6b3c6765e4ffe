use crate::script::Script;

fn warnings(source: &str) -> Vec<String> {
    Script::compile("p.rhai".into(), source.into()).unwrap().warnings()
}

/// The warnings for an approval policy whose second line is `body`.
fn approving(body: &str) -> Vec<String> {
    warnings(&format!("fn approve(request, ctx) {{\n{body}\nask(\"x\") }}"))
}

#[track_caller]
fn assert_each(cases: &[(&str, &str)]) {
    for (body, message) in cases {
        assert_eq!(approving(body), [format!("p.rhai:2: {message}")], "{body}");
    }
}

#[test]
fn an_unknown_field_is_found_through_variables_closures_and_functions() {
    let message = "this input has no field `comand`: did you mean `command`?";
    let bodies = [
        r#"if request.comand == "git push" { return deny("no"); }"#,
        r#"let line = request["comand"];"#,
        "let r = request; let n = r.comand.len();",
        "let f = || request.comand; let n = f.call();",
        "print(`${request.comand}`);",
        "if false { let n = request?.comand; }",
    ];
    assert_each(&bodies.map(|body| (body, message)));
    let helper = "fn approve(r, ctx) { ask(line(r)) }\nfn line(it) { it.comand }";
    assert_eq!(warnings(helper), [format!("p.rhai:2: {message}")]);

    for body in [
        "cohort.finished.some(|task| task.state == 1)",
        "cohort.finished.filter(|task| true)[0].state == 1",
        "cohort.finished.map(|task| task).reduce(|sum, task| task.state, 0)",
        "{ for task in cohort.finished { print(task.state); } true }",
    ] {
        let found = warnings(&format!(r#"fn deliver(cohort, ctx) {{ let a = {body}; wake("") }}"#));
        let cure = "use one of finished_at, id, status, title";
        assert_eq!(found, [format!("p.rhai:1: this input has no field `state`: {cure}")], "{body}");
    }
}

#[test]
fn an_unknown_name_is_found_in_any_branch() {
    assert_each(&[
        (
            r#"if false { return denny("no"); }"#,
            "there is no function `denny`: did you mean `deny`?",
        ),
        (
            r#"let reason = ""; if false { return deny(reson); }"#,
            "there is no variable `reson`: did you mean `reason`?",
        ),
        (
            r#"if request.command.startsWith("a") {}"#,
            "there is no function `startsWith`: did you mean `starts_with`?",
        ),
        ("if false { return deny(); }", "`deny` takes 1 argument(s), not 0"),
        (
            "{ let inner = 1; } print(inner);",
            "there is no variable `inner`: define it with `let`, or put text in quotes",
        ),
        (
            "let n = request.paths.some(|p| frobnicate(p));",
            "there is no function `frobnicate`: define it with `fn`",
        ),
    ]);
}

#[test]
fn an_answer_that_is_thrown_away_is_found() {
    let message = "this answer is thrown away: write `return` before it";
    let bodies = [
        r#"if ctx.busy { deny("no"); }"#,
        r#"if ctx.busy { deny("no") }"#,
        r#"for path in request.paths { if path == "" { deny("no") } }"#,
        r#"switch request.kind { "edit" => deny("no"), _ => () }"#,
        r#"let answer = deny("no"); answer;"#,
    ];
    assert_each(&bodies.map(|body| (body, message)));
    let helper = "fn guard(r) { if r.command == \"\" { return deny(\"no\"); } }\nfn approve(r, ctx) { guard(r); allow(\"\") }";
    assert_eq!(warnings(helper), [format!("p.rhai:2: {message}")]);
}

#[test]
fn the_result_of_a_method_that_returns_nothing_is_no_value() {
    let message = "`trim` changes its value in place and returns nothing: call it by itself, as in `value.trim(…);`, then use the value";
    let bodies = [
        "let line = request.command.trim();",
        r#"if request.command.trim() == "" {}"#,
        "let n = request.command.trim().len();",
    ];
    assert_each(&bodies.map(|body| (body, message)));
}

#[test]
fn a_change_to_a_top_level_variable_is_found() {
    for change in ["state.n += 1;", "state[\"n\"] = 1;", "state.seen.push(1);", "state.seen.pop();"]
    {
        let found = warnings(&format!(
            "let state = #{{ n: 0, seen: [] }};\nfn approve(r, ctx) {{ {change} ask(\"\") }}"
        ));
        let cure = "a script keeps nothing between calls, so work it out from the inputs";
        assert_eq!(
            found,
            [format!("p.rhai:2: this change to `state` is lost: {cure}")],
            "{change}"
        );
    }
}

#[test]
fn a_near_miss_of_a_hook_or_of_a_known_value_is_found() {
    let found = warnings(
        "fn order(queue, ctx) { [] }\nfn checkmove(a, b, c) { allow(\"\") }\nfn tset_it() {}",
    );
    assert_eq!(
        found,
        [
            "p.rhai:2: nothing calls `checkmove`: write it as `fn check_move(proposed, moved, ctx)`",
            "p.rhai:3: nothing calls `tset_it`: a test's name begins with `test_`",
        ]
    );
    let kinds = "command, edit, read, fetch, tool, question";
    let (never, switch) = (
        format!("this is never \"bash\": use one of {kinds}"),
        format!("a case of this switch never matches: use {kinds}"),
    );
    assert_each(&[
        (r#"if request.kind == "bash" {}"#, &never),
        (r#"if request.kind in ["edit", "bash"] {}"#, &never),
        (r#"if ["bash"].contains(request.kind) {}"#, &never),
        (r#"switch request.kind { "bash" => 1, "edit" => 2 }"#, &switch),
        (
            r#"if "full_access" != ctx.mode {}"#,
            "this is never \"full_access\": did you mean `full-access`?",
        ),
    ]);
}

#[test]
fn each_kind_is_found_in_its_rarer_spellings() {
    let approving = |(body, beside, _): &(&str, &str, &str)| {
        warnings(&format!("{beside}\nfn approve(request, ctx) {{ {body}; ask(\"\") }}"))
    };
    let (field, nothing, thrown) = ("has no field", "returns nothing", "thrown away");
    for case in [
        ("print(request.cmd)", "const CASE = #{ cmd: 1 };", field),
        ("print(request.bad())", "fn bad() { this.comand }", field),
        (r#"print("comand" in request)"#, "", field),
        (r#"print(request.get("comand"))"#, "", field),
        ("print(last(ctx).comand)", "fn last(ctx) { return ctx.recent[0]; }", field),
        ("print((ctx.recent.find(|it| true) ?? ctx.recent[0]).comand)", "", field),
        ("ctx.recent.for_each(|| print(this.comand))", "", field),
        ("print(request.command.length)", "", field),
        (r#"print(request.paths.some(Fn("nope")))"#, "", "no function"),
        (r#"request.paths.for_each(|| { return deny(""); })"#, "", thrown),
        (r#"request.paths.map(|it| deny(it))"#, "", thrown),
        (r#"print(request.command.split(";").map(|it| it.trim()))"#, "", nothing),
        (r#"print(request.command.remove("sudo "))"#, "", nothing),
        (r#"print(if ctx.busy { request.command.trim() } else { "" })"#, "", nothing),
        ("push(seen, 1)", "let seen = [];", "is lost"),
        ("print(request.kind in KINDS)", r#"const KINDS = ["bash"];"#, "is never"),
        ("print(request.kind == KIND)", r#"const KIND = "Command";"#, "is never"),
        (r#"print(request.paths == ".env")"#, "", "is never"),
        ("1", r#"fn approve_tool_call(a, b) { deny("") }"#, "fn approve_tool("),
        (
            "1",
            r#"fn approve_tools(a, b) { deny("") } fn test_it() { approve_tools(1, 2); }"#,
            "fn approve_tool(",
        ),
    ] {
        let found = approving(&case);
        assert!(matches!(&found[..], [only] if only.contains(case.2)), "{case:?}: {found:?}");
    }
    for body in [
        r#"let kind = request.kind; kind.make_upper(); print(kind == "EDIT")"#,
        r#"let it = request; it.set("score", 1); print(it.score)"#,
        "let all = []; request.paths.map(|it| all.push(it))",
    ] {
        assert_eq!(approving(&(body, "", "")), [""; 0], "{body}");
    }
}

#[test]
fn a_right_script_has_no_warning() {
    let source = r#"
        const LIMITS = #{ most: 3, words: ["a"] };
        fn score() { this.position * 2 }
        fn fib(n) { if n < 2 { n } else { fib(n - 1) + fib(n - 2) } }
        fn add(list, item) { list.push(item) }
        fn by_age(a, b) { a.queued_at - b.queued_at }
        fn orders(queue) { queue.len() }
        fn order(queue, ctx) {
            let most = ctx.settings.anything.at.all ?? LIMITS.most;
            let words = LIMITS.words;
            words.push(`${fib(most)} ${orders(queue)}`);
            for (entry, index) in queue { queue[index].rank = entry.score(); }
            queue.sort(by_age);
            queue.sort(|a, b| a.rank - b.rank + most);
            let tools = #{ double: |n| n * 2 };
            try { add(words, tools.double(1)); } catch (error) { print(error); }
            let text = queue[queue[0].position].text;
            text.trim();
            ordered(queue.map(|entry| entry.id), text)
        }
        fn approve(request, ctx) {
            let answer = if "a" in request.paths { deny("no") } else { ask("") };
            if request.kind == "edit" { return answer; }
            switch request.kind { "command" | "tool" => allow("yes"), _ => { ask("") } }
        }
        fn test_it_runs() { approve(sample_command("ls"), sample_ctx()); }
    "#;
    assert_eq!(warnings(source), [""; 0]);
}

#[test]
fn no_shipped_script_has_a_warning() {
    let mut scripts = 0;
    for dir in ["daemon/templates", "examples/scripts", "tests/released/scripts"] {
        for file in std::fs::read_dir(format!("../../{dir}")).unwrap() {
            let path = file.unwrap().path();
            if path.extension().is_some_and(|end| end == "rhai") {
                let source = std::fs::read_to_string(&path).unwrap();
                assert_eq!(warnings(&source), [""; 0], "{}", path.display());
                scripts += 1;
            }
        }
    }
    assert!(scripts >= 14, "{scripts}");
}
