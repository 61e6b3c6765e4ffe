//! A daemon whose providers are real agents. Each has a scratch home, a dummy key and the mock
//! for its model, and inherits nothing from whoever runs the tests.

use std::fs::{self, Permissions};
use std::ops::Deref;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use rouse_api::{ModelSelection, RuntimeMode};
use serde_json::json;

use super::mock::Model;
use crate::harness::{ROUSE, Rouse, Thread, until};

pub const CODEX: &str = "codex";
pub const CLAUDE: &str = "claude";
pub const OPENCODE: &str = "opencode";
pub const GEMINI: &str = "gemini";
pub const PI: &str = "pi";

/// What the agents and their shells run, beside what every test has on its PATH.
const PROGRAMS: [&str; 4] = ["bash", "node", "ps", "uname"];

pub struct Lab {
    pub rouse: Rouse,
    pub model: Model,
}

impl Deref for Lab {
    type Target = Rouse;

    fn deref(&self) -> &Rouse {
        &self.rouse
    }
}

impl Lab {
    /// A running daemon with no config file, which finds these agents on its PATH.
    #[track_caller]
    pub fn start(agents: &[&str]) -> Self {
        let lab = Self::unstarted(agents);
        lab.boot();
        lab
    }

    /// For a test that has more to set up. [`Rouse::boot`] or a CLI command starts the daemon.
    #[track_caller]
    pub fn unstarted(agents: &[&str]) -> Self {
        let lab = Self { rouse: Rouse::unstarted(), model: Model::start() };
        for program in PROGRAMS {
            lab.allow_program(program);
        }
        // Codex won't set itself up in a home that lies inside the temporary folder.
        fs::create_dir(lab.root().join("tmp")).unwrap();
        lab.set_env("TMPDIR", lab.root().join("tmp"));
        lab.set_env("SHELL", lab.bin().join("bash"));
        // Whatever else an agent would fetch goes to the mock, which refuses it.
        for name in ["HTTP_PROXY", "HTTPS_PROXY"] {
            lab.set_env(name, lab.model.url());
        }
        lab.set_env("NO_PROXY", "127.0.0.1");
        for &agent in agents {
            lab.put_on_path(agent);
            match agent {
                CODEX => lab.set_up_codex(),
                CLAUDE => lab.set_up_claude(),
                OPENCODE => lab.set_up_opencode(),
                GEMINI => lab.set_up_gemini(),
                PI => lab.set_up_pi(),
                _ => panic!("no such agent: {agent}"),
            }
        }
        lab
    }

    /// A new thread that asks for approvals.
    #[track_caller]
    pub fn thread(&self, agent: &str) -> Thread<'_> {
        self.thread_on(agent, None)
    }

    #[track_caller]
    pub fn thread_in(&self, agent: &str, mode: RuntimeMode) -> Thread<'_> {
        self.thread_with(|thread| {
            thread.model_selection = ModelSelection { instance_id: agent.into(), model: None };
            thread.runtime_mode = Some(mode);
        })
    }

    /// Waits until a reply has come as far as `% wait GATE`.
    #[track_caller]
    pub fn await_gate(&self, gate: &str) {
        until(&format!("the model to reach `% wait {gate}`"), || self.model.has_reached(gate));
    }

    /// Writes a file of the agents' own, named relative to their home.
    pub fn write(&self, path: &str, content: impl ToString) {
        let path = self.root().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content.to_string()).unwrap();
    }

    /// Marks the working folder as a project that the user has trusted in Codex.
    pub fn trust_in_codex(&self) {
        let own = fs::read_to_string(self.root().join(".codex/config.toml")).unwrap();
        let trust = format!("[projects.{:?}]\ntrust_level = 'trusted'", self.work());
        self.write(".codex/config.toml", own + &trust);
    }

    /// With `ROUSE_RECORD=DIR`, the agent's traffic is recorded there, under the test's name.
    #[track_caller]
    fn put_on_path(&self, agent: &str) {
        let (program, on_path) = (installed(agent), self.bin().join(agent));
        let Some(dir) = std::env::var_os("ROUSE_RECORD") else {
            return symlink(program, on_path).unwrap();
        };
        let test = std::thread::current().name().unwrap().rsplit("::").next().unwrap().to_owned();
        self.write("record.mjs", include_str!("record.mjs"));
        self.set_env("RECORD_ROUSE", ROUSE);
        let prefix = PathBuf::from(dir).join(format!("{agent}.{test}"));
        let script = format!("#!/bin/sh\nexec node ~/record.mjs {prefix:?} {program:?} \"$@\"\n");
        fs::write(&on_path, script).unwrap();
        fs::set_permissions(on_path, Permissions::from_mode(0o755)).unwrap();
    }

    fn set_up_codex(&self) {
        let base_url = format!("{}/v1", self.model.url());
        let config = toml::toml! {
            model = "mock"
            model_provider = "mock"
            check_for_update_on_startup = false
            features.plugins = false
            analytics.enabled = false

            [model_providers.mock]
            name = "mock"
            base_url = base_url
            env_key = "MOCK_API_KEY"
            request_max_retries = 0
            stream_max_retries = 0
        };
        self.write(".codex/config.toml", config);
        self.set_env("MOCK_API_KEY", "dummy");
    }

    fn set_up_claude(&self) {
        self.set_env("ANTHROPIC_BASE_URL", self.model.url());
        // A subscription's login: with an API key, a usage limit has no reset time.
        self.set_env("CLAUDE_CODE_OAUTH_TOKEN", "dummy");
        self.set_env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        self.set_env("CLAUDE_CODE_MAX_RETRIES", "0");
    }

    fn set_up_opencode(&self) {
        let options = json!({"baseURL": format!("{}/v1", self.model.url()), "apiKey": "dummy"});
        let mock =
            json!({"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"mock": {}}});
        self.write(
            ".config/opencode/opencode.json",
            json!({"model": "mock/mock", "enabled_providers": ["mock"], "provider": {"mock": mock}}),
        );
        for what in ["AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "MODELS_FETCH"] {
            self.set_env(&format!("OPENCODE_DISABLE_{what}"), "1");
        }
    }

    fn set_up_pi(&self) {
        let mock = json!({
            "baseUrl": format!("{}/v1", self.model.url()), "api": "openai-completions",
            "apiKey": "dummy", "models": [{"id": "mock"}],
        });
        self.write(".pi/agent/models.json", json!({"providers": {"mock": mock}}));
        let retry = json!({"maxRetries": 1, "baseDelayMs": 10, "provider": {"maxRetries": 0}});
        let settings = json!({"defaultProvider": "mock", "defaultModel": "mock", "retry": retry});
        self.write(".pi/agent/settings.json", settings);
        self.set_env("PI_OFFLINE", "1");
    }

    fn set_up_gemini(&self) {
        let settings = json!({
            "model": {"name": "gemini-2.5-pro"},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": false},
            "general": {"maxAttempts": 2, "enableAutoUpdate": false},
        });
        self.write(".gemini/settings.json", settings);
        self.set_env("GOOGLE_GEMINI_BASE_URL", self.model.url());
        self.set_env("GEMINI_API_KEY", "dummy");
        self.set_env("GEMINI_CLI_TRUST_WORKSPACE", "true");
    }
}

/// The copy that `scripts/install-agents` made. An agent that the machine has is never used.
#[track_caller]
fn installed(agent: &str) -> PathBuf {
    let var = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let cache = var("XDG_CACHE_HOME").or_else(|| Some(var("HOME")?.join(".cache")));
    let agents = cache.expect("HOME to be set").join("rouse/agents");
    let pins = fs::read_to_string(agents.join("installed.json")).unwrap_or_default();
    let program = agents.join("node_modules/.bin").join(agent);
    // Pinning one more agent leaves the installed ones good.
    let [installed, pinned] = [&pins, include_str!("package-lock.json")]
        .map(|lock| lock.parse::<serde_json::Value>().unwrap_or_default()["packages"].take());
    let is_current = installed.as_object().is_some_and(|packages| {
        packages.iter().all(|(path, package)| path.is_empty() || pinned[path] == *package)
    });
    assert!(is_current && program.exists(), "run scripts/install-agents first");
    program
}
