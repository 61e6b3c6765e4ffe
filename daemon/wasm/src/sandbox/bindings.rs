//! The host's bindings, generated from the WIT.

wasmtime::component::bindgen!({
    path: ["../../sdk/wit", "../../sdk/wit/1.1.0"],
    inline: "package rouse:daemon; world all {
        export rouse:plugin/provider@1.0.0;
        export rouse:plugin/policy@1.0.0;
        export rouse:plugin/interpreter@1.0.0;
        export rouse:plugin/ordering@1.0.0;
        export rouse:plugin/delivery@1.0.0;
        export rouse:plugin/approval@1.0.0;
        export rouse:plugin/scheduling@1.1.0;
        export rouse:plugin/gate@1.1.0;
        export rouse:plugin/recovery@1.1.0;
        export rouse:plugin/tool-approval@1.1.0;
        export rouse:plugin/lint@1.1.0;
    }",
    world: "rouse:daemon/all",
    exports: { "rouse:plugin/provider.handle": async },
    additional_derives: [PartialEq],
});

pub use self::exports::rouse::plugin1_0_0::*;
pub use self::exports::rouse::plugin1_1_0::*;

/// The one interface that a plugin may call.
pub const HOST: &str = "rouse:plugin/host@1.0.0";

/// The major and minor version of the newest WIT that this daemon has.
pub const NEWEST: (u64, u64) = (1, 1);

/// Splits a name such as `rouse:plugin/ordering@1.0.0` into its interface and its version.
/// `None` for a name from another package.
pub fn parse_name(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix("rouse:plugin/")?.split_once('@')
}

/// Whether any version of `interface` is among a component's `exports`.
pub fn has_interface(exports: &[&str], interface: &str) -> bool {
    exports.iter().filter_map(|name| parse_name(name)).any(|(name, _)| name == interface)
}
