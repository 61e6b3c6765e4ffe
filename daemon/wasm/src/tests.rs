//! The host on the bundled plugins, with no daemon around it.

use std::fs;
use std::path::Path;

use rouse_core::policy::{Context as Call, Entry, Order, Policies, ThreadContext};
use rouse_protocol::RuntimeMode;
use tempfile::TempDir;

use super::*;

fn start(config: &str) -> (TempDir, anyhow::Result<Arc<Plugins>>) {
    let dir = tempfile::tempdir().unwrap();
    let home = Home::at(dir.path());
    home.create().unwrap();
    fs::write(home.config_file(), config).unwrap();
    (dir, Plugins::start(&home))
}

fn block_on<T>(future: impl Future<Output = T> + Send) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

fn call(policy: &str) -> Call {
    Call {
        policy: policy.into(),
        now: 1_000,
        thread: Some(ThreadContext {
            name: "lead".into(),
            cwd: "/work".into(),
            mode: RuntimeMode::ApprovalRequired,
            busy: false,
            messages_since_wake: 0,
        }),
    }
}

/// A message, then a wake.
fn queue(text: &str) -> Vec<Entry> {
    let entry = |(position, id): (u32, &str)| Entry {
        id: id.into(),
        position,
        is_wake: id == "wake",
        text: text.into(),
        queued_at: 0,
    };
    [(1, "message"), (2, "wake")].map(entry).into()
}

fn compiled(cache: &Path) -> Vec<std::path::PathBuf> {
    fs::read_dir(cache).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn order_with(loader: &Loader) -> Result<Answer, String> {
    let fifo = loader.bundled().iter().find(|plugin| plugin.name == "fifo").unwrap();
    let topic = Topic::Order { queue: queue("") };
    let settings = Arc::new(serde_json::json!({}));
    let question = Question { topic, ctx: call("fifo"), utc_offset: 0, settings };
    Ok(fifo.policy()?.ask(&question)?.answer)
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
    let previewed = plugins
        .previewing()
        .call(&call("results-first"), Order { queue: queue("") }.into())
        .unwrap();
    assert_eq!(
        serde_json::json!(previewed.answer)["order"],
        serde_json::json!(["wake", "message"])
    );
    assert!(plugins.decisions(None, 10).is_empty());

    plugins.deciding().call(&call("fifo"), Order { queue: queue("") }.into()).unwrap();
    let [decision] = &plugins.decisions(None, 10)[..] else { panic!("one decision") };
    let loader = Loader::new(&dir.path().join("cache"));
    let fifo = loader.bundled().iter().find(|plugin| plugin.hash == decision.hash).unwrap();
    let again = fifo.policy().unwrap().ask(&Question::from_json(&decision.input).unwrap()).unwrap();
    assert_eq!(
        (serde_json::json!(again.answer), again.reason),
        (decision.answer.clone(), decision.reason.clone())
    );
}

#[test]
fn the_record_of_decisions_is_bounded_in_number_and_in_bytes() {
    let (_dir, plugins) = start("");
    let plugins = plugins.unwrap();
    let decide = |times, text: &str| {
        for _ in 0..times {
            plugins.deciding().call(&call("fifo"), Order { queue: queue(text) }.into()).unwrap();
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
    let order = Answer::Order(vec!["message".into(), "wake".into()]);
    assert_eq!(order_with(&Loader::new(in_the_way.path())), Ok(order));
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
    assert!(refusal.hint.unwrap().ends_with("On offer: replay, work."));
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
