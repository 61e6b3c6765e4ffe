//! The host on the bundled plugins, with no daemon around it.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use rouse_api::{PluginKind, RuntimeMode};
use rouse_core::policy::{
    AnyAnswer, AnyHook, Context, Entry, Order, Policies, Ranking, ThreadContext,
};
use rouse_os::home::Home;
use serde_json::json;
use tempfile::TempDir;

use crate::compile::CompileIn;
use crate::{CallError, Loader, Plugins, PolicyInput, StartError, wit};

fn start(config: &str) -> (TempDir, Result<Arc<Plugins>, StartError>) {
    let dir = tempfile::tempdir().unwrap();
    let home = Home::at(dir.path());
    home.create().unwrap();
    fs::write(home.config_file(), config).unwrap();
    // A unit test's program has no `__compile` subcommand.
    (dir, Plugins::start_compiling_in(CompileIn::ThisProcess, &home))
}

fn block_on<T>(future: impl Future<Output = T> + Send) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

fn context(policy: &str) -> Context {
    Context {
        policy: policy.into(),
        now: 1_000,
        thread: Some(ThreadContext {
            name: "lead".into(),
            cwd: "/work".into(),
            mode: RuntimeMode::ApprovalRequired,
            ..ThreadContext::default()
        }),
    }
}

/// Asks for the order of a message and then a wake.
fn order(text: &str) -> AnyHook {
    let entry = |(position, id): (u32, &str)| Entry {
        id: id.into(),
        position,
        is_wake: id == "wake",
        text: text.into(),
        queued_at: 0,
    };
    Order { queue: [(1, "message"), (2, "wake")].map(entry).into() }.into()
}

fn ranking(ids: [&str; 2]) -> AnyAnswer {
    AnyAnswer::Order(Ranking { ids: ids.map(String::from).into() })
}

fn compiled(cache: &Path) -> Vec<std::path::PathBuf> {
    fs::read_dir(cache).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn order_with(loader: &Loader) -> Result<AnyAnswer, CallError> {
    let fifo = loader.bundled().iter().find(|plugin| plugin.name == "fifo").unwrap();
    let settings = Arc::new(json!({}));
    let input = PolicyInput { hook: order(""), ctx: context("fifo"), utc_offset: 0, settings };
    Ok(fifo.policy()?.call(&input)?.answer)
}

#[test]
fn starting_and_listing_compile_nothing() {
    let (dir, plugins) = start("[providers.work]\nplugin = 'acp'\ncommand = ['agent']");
    let list = block_on(plugins.unwrap().list());
    let fifo = list.iter().find(|plugin| plugin.name == "fifo").unwrap();
    assert_eq!(fifo.kind, Some(PluginKind::Ordering));
    assert_eq!(compiled(&dir.path().join("cache")), [] as [&Path; 0]);
}

#[test]
fn a_config_that_its_plugins_cannot_serve_is_refused_with_the_line() {
    for (config, cause) in [
        ("[policies]\nordering = 'nope'", "no ordering policy `nope`: choose one of fair, fifo"),
        ("[policies]\nordering = 'eager'", "it is for delivery, not ordering"),
        ("[policies.shadow]\ndelivery = 'nope'", "no delivery policy `nope`"),
        ("[policies.settings.eager]\non_cancle = 1", "unknown field `on_cancle`"),
        ("\n[policies.settings.rule]", "did you mean `rules`?"),
        ("[providers.a]\nplugin = 'nope'", "no provider plugin `nope`: choose one of acp"),
        ("[providers.a]\nplugin = 'acp'", "its plugin needs a command"),
    ] {
        let error = start(config).1.err().expect(config).to_string();
        assert!(error.contains("config.toml, line 2: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_recorded_decision_can_be_replayed_and_a_preview_is_not_recorded() {
    let (dir, plugins) = start("");
    let plugins = plugins.unwrap();
    let previewed = plugins.previewing().call(&context("results-first"), order("")).unwrap();
    assert_eq!(previewed.answer, ranking(["wake", "message"]));
    assert!(plugins.decisions(None, 10).is_empty());

    plugins.decider().call(&context("fifo"), order("")).unwrap();
    let [decision] = &plugins.decisions(None, 10)[..] else { panic!("one decision") };
    let loader = Loader::new(&dir.path().join("cache"));
    let fifo = loader.bundled().iter().find(|plugin| plugin.hash == decision.hash).unwrap();
    let input = serde_json::from_value(decision.input.clone()).unwrap();
    let again = fifo.policy().unwrap().call(&input).unwrap();
    assert_eq!(
        (json!(again.answer), again.reason),
        (decision.answer.clone(), decision.reason.clone())
    );
}

#[test]
fn recorded_inputs_and_answers_keep_their_released_json() {
    let queue = json!([{"id": "r1", "position": 1, "is_wake": false, "text": "a", "queued_at": 2}]);
    let task = json!({"id": "t1", "title": null, "status": "completed", "finished_at": 3});
    let cohort = json!({"finished": [task], "unfinished": 1});
    let request = json!({"kind": "command", "title": "List", "command": "ls", "paths": ["/a"]});
    for (mut recorded, answers) in [
        (json!({"function": "order", "queue": queue}), json!([{"order": ["r1"]}])),
        (
            json!({"function": "check_move", "proposed": queue, "moved": "r1"}),
            json!(["allow_move", "refuse_move"]),
        ),
        (json!({"function": "deliver", "cohort": cohort}), json!(["wake", "steer", {"wait": 500}])),
        (
            json!({"function": "on_cancel", "siblings": cohort}),
            json!(["keep_siblings", "close_cohort"]),
        ),
        (json!({"function": "approve", "request": request}), json!(["allow", "deny", "ask"])),
    ] {
        recorded["ctx"] = json!({
            "policy": "fifo", "now": 1_000, "thread": "lead", "cwd": "/work",
            "mode": "approval-required", "busy": false, "messages_since_wake": 0,
        });
        recorded["utc_offset"] = json!(3_600);
        recorded["settings"] = json!({"size": 2});
        let input: PolicyInput = serde_json::from_value(recorded.clone()).unwrap();
        assert_eq!(input.ctx, context("fifo"));
        // A recording from 0.1 lacks these.
        for (added, default) in [("provider", json!("")), ("depth", json!(0)), ("tokens", json!(0))]
        {
            recorded["ctx"][added] = default;
        }
        assert_eq!(json!(input), recorded);
        for answer in answers.as_array().unwrap() {
            assert_eq!(json!(input.hook.parse_answer(answer).unwrap()), *answer);
        }
    }
}

#[test]
fn a_call_may_be_about_no_thread() {
    let (_dir, plugins) = start("");
    let plugins = plugins.unwrap();
    let context = Context { thread: None, ..context("fifo") };
    let verdict = plugins.decider().call(&context, order("")).unwrap();
    assert_eq!(verdict.answer, ranking(["message", "wake"]));

    let decision = plugins.decisions(None, 1).remove(0);
    assert_eq!(decision.thread, "");
    assert_eq!(serde_json::from_value::<PolicyInput>(decision.input).unwrap().ctx, context);
}

#[test]
fn the_record_of_decisions_is_bounded_in_number_and_in_bytes() {
    let (_dir, plugins) = start("");
    let plugins = plugins.unwrap();
    let decide = |times, text: &str| {
        for _ in 0..times {
            plugins.decider().call(&context("fifo"), order(text)).unwrap();
        }
        plugins.decisions(Some("fifo"), usize::MAX).len()
    };
    assert_eq!(decide(600, ""), 500);
    assert_eq!(decide(20, &"x".repeat(50_000)), 10);
}

#[test]
fn a_damaged_cache_is_compiled_again() {
    let cache = tempfile::tempdir().unwrap();
    let expected = order_with(&Loader::new(cache.path())).unwrap();
    let [file] = &compiled(cache.path())[..] else { panic!("one compiled file") };
    let intact = fs::read(file).unwrap();
    let mut flipped = intact.clone();
    flipped[intact.len() / 4..][..4096].fill(0xCC);
    for damaged in [&flipped[..], &intact[..intact.len() / 2], b""] {
        fs::write(file, damaged).unwrap();
        assert_eq!(order_with(&Loader::new(cache.path())), Ok(expected.clone()));
        assert!(fs::read(file).unwrap() == intact);
    }
}

#[test]
fn plugins_run_with_no_cache_to_write_to() {
    let in_the_way = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(order_with(&Loader::new(in_the_way.path())), Ok(ranking(["message", "wake"])));
}

#[test]
fn the_cache_is_bounded_and_spares_what_is_not_its_own() {
    let cache = tempfile::tempdir().unwrap();
    for name in (0..100).map(|n| format!("{n}.cwasm")).chain(["notes.txt".into()]) {
        fs::write(cache.path().join(name), "").unwrap();
    }
    order_with(&Loader::new(cache.path())).unwrap();
    assert_eq!(compiled(cache.path()).len(), 64 + 1);
    assert!(cache.path().join("notes.txt").exists());
}

#[test]
fn a_known_agent_is_a_provider_only_while_it_is_on_the_path() {
    use std::os::unix::fs::PermissionsExt;

    let (dir, plugins) = start("[providers.work]\nplugin = 'acp'\ncommand = ['not-installed']");
    let (plugins, path) = (plugins.unwrap(), dir.path().to_str());
    let names = || block_on(plugins.providers(path)).into_iter().map(|it| it.name).collect();
    let refusal = block_on(plugins.provider("opencode", path)).unwrap_err();
    assert!(refusal.message.contains(&format!("not on the PATH ({})", path.unwrap())));
    assert!(refusal.hint.unwrap().ends_with("Available providers: replay, work."));
    assert_eq!(block_on(plugins.provider("work", path)).unwrap().command, ["not-installed"]);

    fs::write(dir.path().join("opencode"), "").unwrap();
    fs::set_permissions(dir.path().join("opencode"), fs::Permissions::from_mode(0o700)).unwrap();
    let found: Vec<_> = names();
    assert_eq!(found, ["opencode", "replay", "work"]);
    let spec = block_on(plugins.provider("opencode", path)).unwrap();
    assert_eq!((spec.plugin.as_str(), spec.command[0].as_str()), ("acp", "opencode"));
    let actions = block_on(async { spec.instantiate().await?.handle(wit::Input::Interrupt).await });
    assert_eq!(actions, Ok(Vec::new()));
}
