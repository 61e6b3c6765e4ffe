//! The WIT as the host sees it: generated bindings, and what a component's names say of it.

use rouse_protocol::PluginKind;

wasmtime::component::bindgen!({
    path: "../../sdk/wit",
    inline: "package rouse:daemon; world all {
        export rouse:plugin/provider@1.0.0;
        export rouse:plugin/policy@1.0.0;
        export rouse:plugin/interpreter@1.0.0;
        export rouse:plugin/ordering@1.0.0;
        export rouse:plugin/delivery@1.0.0;
        export rouse:plugin/approval@1.0.0;
    }",
    world: "rouse:daemon/all",
    exports: { "rouse:plugin/provider.handle": async },
    additional_derives: [PartialEq],
});

pub use self::exports::rouse::plugin::{
    approval, delivery, interpreter, ordering, policy, provider,
};

/// The one interface that a plugin may call.
pub const HOST: &str = "rouse:plugin/host@1.0.0";

/// The major and minor version of the newest WIT that this daemon has.
const NEWEST: (u64, u64) = (1, 0);

pub const POLICY_KINDS: [PluginKind; 3] =
    [PluginKind::Ordering, PluginKind::Delivery, PluginKind::Approval];

/// The interface and the version in a name such as `rouse:plugin/ordering@1.0.0`.
fn ours(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix("rouse:plugin/")?.split_once('@')
}

pub fn has(exports: &[&str], interface: &str) -> bool {
    exports.iter().filter_map(|name| ours(name)).any(|(name, _)| name == interface)
}

pub fn kinds(exports: &[&str]) -> Vec<PluginKind> {
    let all = [PluginKind::Provider].into_iter().chain(POLICY_KINDS);
    all.filter(|kind| has(exports, kind.as_str())).collect()
}

/// Refuses a component that this daemon can't link, with more help than the linker would give.
pub fn check_names(imports: &[&str], exports: &[&str]) -> Result<(), String> {
    let (major, minor) = NEWEST;
    for (_, version) in imports.iter().chain(exports).filter_map(|name| ours(name)) {
        let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(u64::MAX));
        if (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) > NEWEST {
            return Err(format!(
                "it needs version {version} of the plugin interface, which is newer than this \
                 daemon's {major}.{minor}: upgrade Rouse, or rebuild the plugin for {major}.{minor}"
            ));
        }
    }
    let given = |name| matches!(ours(name), Some(("host" | "types" | "policy", _)));
    if let Some(import) = imports.iter().find(|name| !given(name)) {
        return Err(format!(
            "it imports `{import:.100}`, which the host does not give: a plugin has no files, \
             network, clock or environment, so build it for wasm32-unknown-unknown, without WASI"
        ));
    }
    if kinds(exports).is_empty() {
        return Err("it is not a plugin: it exports none of rouse:plugin/provider, ordering, \
                    delivery and approval"
            .into());
    }
    Ok(())
}
