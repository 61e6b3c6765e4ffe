//! What the sample inputs of the conformance suite are made of.

use rouse_api::PluginKind;
use rouse_core::policy::{AnyHook, Registered};

/// A Monday noon, in UTC.
pub const NOW: u64 = 1_767_614_400_000;
pub const HOUR: u64 = 3_600_000;
pub const ODD_TEXTS: [&str; 5] = ["", " \n\t", "é漢字🦀", "\"'`$(\\\0\x1b[2J", "{\"a\": [}"];

/// One check of the suite: calls that the policy must all answer.
pub struct Case {
    pub name: &'static str,
    pub kind: PluginKind,
    pub calls: Vec<AnyHook>,
}

impl Case {
    pub fn new<H: Registered>(name: &'static str, calls: impl IntoIterator<Item = H>) -> Self {
        Self { name, kind: H::KIND, calls: calls.into_iter().map(Into::into).collect() }
    }
}
