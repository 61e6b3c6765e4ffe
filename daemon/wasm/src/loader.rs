//! Loads a plugin and checks it. The daemon and the author's commands share this.

use std::path::Path;
use std::sync::Arc;

use rouse_protocol::PluginKind;
use serde_json::Value;

use super::code::{self, BUNDLED, Bundled, Code, Lazy};
use super::compile::Compiler;
use super::policy::Policy;
use super::provider::Provider;
use super::sandbox::Log;
use super::{interface, toolchain};
use rouse_os::user_file;

/// The largest `.wasm` file, in bytes. A Python component has about 18 MB.
pub const MAX_WASM_BYTES: u64 = 64 << 20;

/// The largest `.rhai` file, in bytes.
pub const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// Loads plugins with no daemon, under the daemon's own checks and limits.
///
/// Every error is a clause about the plugin, such as "it ran out of fuel". What a plugin logs goes
/// to `tracing`.
///
/// ```no_run
/// use roused::plugin::{Loader, Question};
///
/// # fn main() -> Result<(), String> {
/// # let recorded = serde_json::Value::Null;
/// let plugin = Loader::new("cache".as_ref()).load("mine.rhai".as_ref())?;
/// plugin.check(&serde_json::json!({"quiet_from": 22}))?;
/// let policy = plugin.policy()?;
/// for test in policy.tests()? {
///     policy.run_test(&test)?;
/// }
/// let verdict = policy.ask(&Question::from_json(&recorded)?)?;
/// println!("{:?}: {}", verdict.answer, verdict.reason);
/// # Ok(())
/// # }
/// ```
pub struct Loader {
    compiler: Compiler,
    interpreter: Option<Arc<Lazy>>,
    bundled: Vec<Arc<Plugin>>,
}

/// One version of a provider plugin or a policy.
pub struct Plugin {
    pub name: String,
    /// [`toolchain::hash`] of its file.
    pub hash: String,
    /// `Provider` alone, or the kinds of policy that it serves as.
    pub kinds: Vec<PluginKind>,
    role: Role,
}

enum Role {
    Provider(Provider),
    Policy(Policy),
}

impl Loader {
    /// Compiles in this process. Give it `Home::cache`, and the daemon finds the work done.
    pub fn new(cache: &Path) -> Self {
        Self::with(Compiler { cache: cache.into(), in_child: false })
    }

    pub(super) fn with(compiler: Compiler) -> Self {
        let code = |bundled| Lazy::new(bundled, compiler.clone());
        let interprets = |each: &&Bundled| interface::has(each.exports, "interpreter");
        let interpreter = BUNDLED.iter().find(interprets).map(code);
        let bundled = BUNDLED.iter().filter(|each| !interprets(each)).map(|each| {
            let kinds = interface::kinds(each.exports);
            Arc::new(Plugin::new(each.name, each.hash.into(), kinds, Code::Bundled(code(each))))
        });
        Self { interpreter, bundled: bundled.collect(), compiler }
    }

    /// The plugins that are part of this program. Each is compiled when it is first called.
    pub fn bundled(&self) -> &[Arc<Plugin>] {
        &self.bundled
    }

    /// Loads `NAME.rhai` as a script, and any other file as a component. It blocks while it
    /// compiles. The plugin's settings are not checked yet: see [`Plugin::check`].
    pub fn load(&self, path: &Path) -> Result<Plugin, String> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let read = |limit| user_file::read(path, limit).map_err(|error| error.to_string());
        if path.extension().is_some_and(|end| end == "rhai") {
            self.script(&name, read(MAX_SCRIPT_BYTES)?)
        } else {
            self.component(&name, &read(MAX_WASM_BYTES)?)
        }
    }

    /// Loads the bytes of a script. Its errors name the file `NAME.rhai`.
    pub fn script(&self, name: &str, file: Vec<u8>) -> Result<Plugin, String> {
        let hash = toolchain::hash(&file);
        let interpreter = self.interpreter.clone().ok_or("this build of Rouse runs no scripts")?;
        let (policy, kinds) = Policy::script(
            Code::Bundled(interpreter),
            name,
            user_file::text(file).map_err(|error| error.to_string())?,
        )?;
        Ok(Plugin { name: name.into(), hash, kinds, role: Role::Policy(policy) })
    }

    /// Loads the bytes of a component.
    pub fn component(&self, name: &str, file: &[u8]) -> Result<Plugin, String> {
        match file {
            [0, b'a', b's', b'm', _, _, 1, 0, ..] => {}
            [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => {
                return Err("it is a core Wasm module, not a component: \
                            `rouse plugin build` wraps it as one"
                    .into());
            }
            [] => return Err("it is empty, not a Wasm component".into()),
            _ => return Err("it is not a Wasm component: `rouse plugin build` makes one".into()),
        }
        let hash = toolchain::hash(file);
        let component = self.compiler.component(&hash, file)?;
        let linked = code::link(&component)?;
        let shape = component.component_type();
        let exports: Vec<_> = shape.exports(component.engine()).map(|(name, _)| name).collect();
        let kinds = interface::kinds(&exports);
        if kinds.len() > 1 && kinds.contains(&PluginKind::Provider) {
            return Err("it is both a provider and a policy: make it two plugins".into());
        }
        let plugin = Plugin::new(name, hash, kinds, Code::Ready(linked));
        match &plugin.role {
            Role::Provider(provider) => provider.describe().map(drop)?,
            Role::Policy(policy) => policy.check_exports(&plugin.kinds)?,
        }
        Ok(plugin)
    }
}

impl Plugin {
    fn new(name: &str, hash: String, kinds: Vec<PluginKind>, code: Code) -> Self {
        let role = if kinds == [PluginKind::Provider] {
            Role::Provider(Provider::new(code, Log::new(name)))
        } else {
            Role::Policy(Policy::component(code, Log::new(name)))
        };
        Self { name: name.into(), hash, kinds, role }
    }

    /// Whether it takes these settings, a JSON object.
    pub fn check(&self, settings: &Value) -> Result<(), String> {
        match &self.role {
            Role::Provider(provider) => provider.check(settings),
            Role::Policy(policy) => policy.check(settings),
        }
    }

    /// Its side as a policy. The error is for a provider.
    pub fn policy(&self) -> Result<&Policy, String> {
        match &self.role {
            Role::Policy(policy) => Ok(policy),
            Role::Provider(_) => Err("it is a provider, not a policy".into()),
        }
    }

    /// Its side as a provider. The error is for a policy.
    pub fn provider(&self) -> Result<&Provider, String> {
        match &self.role {
            Role::Provider(provider) => Ok(provider),
            Role::Policy(_) => Err("it is a policy, not a provider".into()),
        }
    }

    pub(super) fn code(&self) -> &Code {
        match &self.role {
            Role::Provider(provider) => &provider.code,
            Role::Policy(policy) => &policy.code,
        }
    }
}
