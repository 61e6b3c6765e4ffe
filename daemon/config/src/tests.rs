use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const SAMPLE: &str = r#"
[providers.work]                # an instance of a provider plugin
plugin = "acp"
command = ["agent", "acp"]
env = { TOKEN = "hunter2" }
max_running = 8

[policies]
ordering = "fair"

[policies.settings.eager]
on_cancel = "close-cohort"

[projects."/srv/shop"]
setup = ["npm", "ci"]

[projects."/srv/shop/vendor"]
checkpoints = false

[notify]
command = ["my-notifier"]

[limits]
max_idle_agents = 0
"#;

fn parse(text: &str) -> Result<Config, ConfigError> {
    Config::parse(text, Path::new("/etc/rouse"))
}

fn refusal(text: &str) -> String {
    parse(text).unwrap_err().to_string()
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Config, ConfigError> {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("config.toml"), bytes).unwrap();
    Config::read(&dir.path().join("config.toml"))
}

fn variables(env_file: &str) -> Result<Vec<(String, String)>, EnvFileError> {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("keys"), env_file).unwrap();
    let text = "[providers.a]\nplugin = 'acp'\nenv_file = 'keys'\nenv = { B = 'table' }";
    let inherited =
        [("HOME", "/home/me"), ("WORK_KEY", "outer")].map(|(k, v)| (k.into(), v.into()));
    Config::parse(text, dir.path()).unwrap().providers["a"].read_variables(&inherited)
}

#[test]
fn what_a_config_leaves_out_has_its_default() {
    let config = parse(SAMPLE).unwrap();
    let mut core = CoreConfig { ordering: "fair".into(), ..CoreConfig::default() };
    core.limits.max_idle_agents = 0;
    core.max_running.insert("work".into(), 8);
    core.providers.extend(config.providers.keys().cloned());
    let projects = ["/srv/shop", "/srv/shop/vendor"];
    core.projects = projects.map(|dir| (dir.into(), rouse_core::JobSettings::DEFAULT)).into();
    assert_eq!(config.core, core);
    assert_eq!(config.retention.days, 30);
    assert_eq!(config.settings("eager").to_string(), r#"{"on_cancel":"close-cohort"}"#);
    assert_eq!(config.settings("batch").to_string(), "{}");
}

#[test]
fn no_file_is_as_good_as_an_empty_one() {
    assert_eq!(Config::read(Path::new("/no/such/config.toml")), parse(""));
}

#[test]
fn the_innermost_project_applies() {
    let config = parse(SAMPLE).unwrap();
    assert_eq!(config.project(Path::new("/srv/shop/src")).setup, ["npm", "ci"]);
    assert!(!config.project(Path::new("/srv/shop/vendor/x")).checkpoints);
    assert_eq!(config.project(Path::new("/srv/shopping")), Project::default());
}

#[test]
fn a_project_that_is_named_through_a_link_is_found_by_its_real_path() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir(dir.path().join("real")).unwrap();
    std::os::unix::fs::symlink("real", dir.path().join("link")).unwrap();
    let config =
        parse(&format!("[projects.'{}/link/']\ncheckpoints = false", dir.path().display()));
    assert!(!config.unwrap().project(&dir.path().join("real")).checkpoints);
}

#[test]
fn a_config_means_the_same_however_it_was_saved() {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("\u{FEFF}{SAMPLE}").encode_utf16().flat_map(bytes).collect()
    };
    let saved = [
        SAMPLE.replace('\n', "\r\n").into_bytes(),
        format!("\u{FEFF}{SAMPLE}").into_bytes(),
        SAMPLE.replace(" = ", "\t=\t").trim_end().into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for bytes in saved {
        assert_eq!(read(bytes), parse(SAMPLE));
    }
    let latin1 = read(b"\n# caf\xE9\n").unwrap_err();
    assert_eq!(latin1.to_string(), "line 2 is not UTF-8: save the file as UTF-8");
}

#[test]
fn a_refusal_names_the_line_and_the_cause() {
    let cases = [
        (
            "\n[limit]",
            "line 2: `limit`: unknown key `limit`, expected one of `environment`, `hosts`, `limits`",
        ),
        ("[limits]\n\nmax_runing = 1", "line 3: `limits.max_runing`: unknown key `max_runing`"),
        ("[limits]\nmax_queue = 0", "line 2: `limits.max_queue`: it must be 1 or more"),
        ("[limits]\nmax_depth = -1", "line 2: `limits.max_depth`: expected a whole number from 0"),
        ("[retention]\ndays = 0", "line 2: `retention.days`: it must be 1 or more"),
        ("[recovery]\nafter_restart = 'no'", "line 2: `recovery.after_restart`: expected true or"),
        ("[notify]\ncommand = 'beep'", "line 2: `notify.command`: expected a list, such as"),
        ("[notify]\ncommand = ['']", "line 2: `notify.command`: its first word is blank"),
        ("\n[providers.a]\ncommand = ['a']", "line 2: `providers.a`: the key `plugin` is missing"),
        ("[providers.a]\nplugin = 'x'\ncommand = []", "line 3: `providers.a.command`: it is empty"),
        ("[providers.'a b']\nplugin = 'x'", "line 1: `providers.\"a b\"`: a name has 1 to 64"),
        ("[projects.shop]", "line 1: `projects.shop`: a project is named by its directory"),
        ("[policies.settings]\neager = 1", "line 2: `policies.settings.eager`: expected a table"),
        ("[limits]\n[limits]", "line 2: this is not TOML: duplicate key"),
        ("\n\n[limits\n", "line 3: this is not TOML"),
    ];
    for (text, start) in cases {
        assert!(refusal(text).starts_with(start), "{text:?} gave {:?}", refusal(text));
    }
}

#[test]
fn a_value_of_the_wrong_shape_is_explained_in_tomls_words() {
    for (text, message) in [
        ("limits = 3", "`limits`: expected a table, not a number"),
        ("limits = ['a']", "`limits`: expected a table, not a list"),
        ("limits = 2026-01-01", "`limits`: expected a table, not a date or a time"),
        ("retention.day = 1", "`retention.day`: unknown key `day`, expected `days`"),
        (
            "retention.days = 4294967296",
            "`retention.days`: expected a whole number from 0 to 4294967295",
        ),
        (
            "limits.max_silence_ms = 1.5",
            "`limits.max_silence_ms`: expected a whole number, 0 or more, not a fraction",
        ),
        (
            "notify.command = ['a', 1]",
            "`notify.command`: expected a string in quotes, not a number",
        ),
        (
            "policies.shadow.ordering = true",
            "`policies.shadow.ordering`: expected a string in quotes, not true or false",
        ),
        (
            "policies.settings.a.b = 99999999999999999999",
            "`policies.settings.a.b`: this value is malformed or too large",
        ),
    ] {
        assert_eq!(refusal(text), format!("line 1: {message}"));
    }
}

#[test]
fn a_plugins_refusal_is_placed_at_the_setting_that_it_names() {
    let config = parse("[policies.settings.batch]\nsize = 1\nmax_wait_ms = 'soon'").unwrap();
    let settings = config.uses().last().unwrap();
    assert_eq!(settings.problem("`max_wait_ms`: expected a number").line, Some(3));
    assert_eq!(settings.problem("these contradict each other").line, Some(1));
}

#[test]
fn no_message_shows_the_value_of_a_variable() {
    for env in [
        "'TOKEN=hunter2'",
        "['TOKEN=hunter2']",
        "{ 'TOKEN=hunter2' = '' }",
        "{ TOKEN = hunter2 }",
        "{ TOKEN = 'hunter2 }",
        "{ TOKEN = ['hunter2'] }",
        "{ TOKEN = \"hunter2\\u0000\" }",
        "{ TOKEN = 'hunter2', TOKEN = 'hunter2' }",
        "{ PIN = 4242 }",
        "{ PIN = 4242424242424242424242 }",
        "{ PIN = 4242424242424242424242424242424242424242424242 }",
    ] {
        let message = refusal(&format!("[providers.a]\nplugin = 'acp'\nenv = {env}"));
        assert!(message.starts_with("line 3: "), "{message}");
        assert!(!message.contains("hunter2") && !message.contains("4242"), "{message}");
    }
    assert!(!format!("{:?}", parse(SAMPLE)).contains("hunter2"));
    let message = variables("A=1\nTOKEN='hunter2\n").unwrap_err().to_string();
    assert!(message.contains("line 2 is not NAME=value") && !message.contains("hunter2"));
}

#[test]
fn an_env_file_is_read_as_people_write_them_and_the_table_wins() {
    let file = "\u{FEFF}export A='x y'\r\n\r\n# a comment\r\nB=file\r\nC=3 ";
    let expected = [("A", "x y"), ("B", "table"), ("C", "3")];
    assert_eq!(variables(file).unwrap(), expected.map(|(k, v)| (k.to_owned(), v.to_owned())));
}

#[test]
fn an_env_files_values_mean_what_a_shells_user_expects() {
    for (file, value) in [
        ("A=$WORK_KEY", "outer"),
        ("WORK_KEY=sk-1\nA=$WORK_KEY", "sk-1"),
        (r#"A="/opt/bin:$HOME""#, "/opt/bin:/home/me"),
        ("A=${HOME}x$UNSET", "/home/mex"),
        ("A=${UNSET:-default} # why", "default"),
        (r#"A={"a":1}"#, r#"{"a":1}"#),
        ("A='$HOME'", "$HOME"),
        (r#"A="\$HOME""#, "$HOME"),
        ("A=a#b=c", "a#b=c"),
        ("A=\"two\nlines\"", "two\nlines"),
        ("A=", ""),
    ] {
        assert_eq!(variables(file).unwrap()[0], ("A".into(), value.into()), "{file}");
    }
}

#[test]
fn a_wait_that_is_meant_as_never_cannot_overflow() {
    let config = parse(&format!("[limits]\nmax_silence_ms = {}", i64::MAX)).unwrap();
    assert_eq!(config.core.limits.max_silence_ms, TEN_YEARS_MS);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_damaged_config_is_read_or_refused_at_one_of_its_lines(
        at in 0..SAMPLE.len(),
        lost in 0..12_usize,
        junk in r#"[\[\]{}="',.\n #0-9aé]{0,6}"#,
    ) {
        let text = [&SAMPLE[..at], &junk, &SAMPLE[SAMPLE.len().min(at + lost)..]].concat();
        if let Err(error) = parse(&text) {
            prop_assert!(error.line.is_some_and(|line| line <= text.lines().count()), "{error}");
            prop_assert!(!error.to_string().contains("hunter2"), "{error}");
        }
    }
}

#[test]
fn a_bad_setting_for_jobs_is_refused_with_its_cure() {
    let refusal = |line: &str| refusal(&format!("[projects.'/a']\n{line}"));
    for (line, cure) in [
        ("land = 'always'", "one of `auto`, `ask`, `branch`"),
        ("mode = 'yolo'", "`full-access`"),
        ("check = 'npm test'", r#"a list, such as ["program", "argument"]"#),
        ("max_checks = 0", "1 or more"),
        ("agent = ['claude', '']", "`PROVIDER:MODEL`"),
        ("policies = { aproval = 'x' }", "unknown key `aproval`"),
    ] {
        let message = refusal(line);
        assert!(message.starts_with("line 2: ") && message.contains(cure), "{message}");
    }
}

#[test]
fn a_projects_defaults_fill_only_what_a_thread_leaves_out() {
    use rouse_api::{CreateThread, ModelSelection, RuntimeMode};
    for agent in ["['claude', 'codex:mini']", "'claude, codex:mini'"] {
        let text =
            format!("[projects.'/a']\nagent = {agent}\nmodel = 'opus'\nmode = 'full-access'");
        let project = parse(&text).unwrap().project(Path::new("/a/b"));
        let filled = |agent, runtime_mode| {
            let model_selection = ModelSelection::parse(agent);
            let mut create = CreateThread { model_selection, runtime_mode, ..Default::default() };
            project.apply_defaults(&mut create);
            (create.model_selection, create.fallbacks, create.runtime_mode)
        };
        let [opus, mini, gemini] =
            ["claude:opus", "codex:mini", "gemini"].map(ModelSelection::parse);
        assert_eq!(filled("", None), (opus, Some(vec![mini]), Some(RuntimeMode::FullAccess)));
        let own = Some(RuntimeMode::ReadOnly);
        assert_eq!(filled("gemini", own), (gemini, None, own));
    }
}

#[test]
fn a_host_that_cannot_work_is_refused() {
    for (text, cause) in [
        ("[hosts.box]", "`hosts.box`: give a host exactly one way"),
        ("[hosts.box]\nssh = 'a'\ncommand = ['b']", "exactly one way"),
        ("[hosts.box]\nssh = '-oProxyCommand=x'", "`hosts.box.ssh`: write one destination"),
        ("[hosts.box]\ncommand = []", "it is empty"),
        ("[hosts.box]\nssh = 'a'\nlost_after_ms = 0", "it must be 1 or more"),
        ("[hosts.local]\nssh = 'a'", "`local` is this machine"),
        ("[projects.'/srv']\nhosts = ['local', 'box']", "there is no [hosts.box]"),
    ] {
        assert!(refusal(text).contains(cause), "{}", refusal(text));
    }
    let hosts =
        parse("[hosts.local]\nmax_running = 2\n[hosts.box]\nssh = 'me@box'").unwrap().core.hosts;
    assert_eq!(hosts, [("box".into(), None), ("local".into(), Some(2))].into());
}
