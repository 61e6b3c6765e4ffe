//! Samples and display for gate policies.

use rouse_cli::text::one_line;
use rouse_core::policy::{Change, Gate};

use crate::authoring::policy::describe::{Describe, list};
use crate::authoring::policy::sample::{Case, ODD_TEXTS};

pub fn cases() -> Vec<Case> {
    let gate = |change| Gate { change };
    let plain = || change(["src/login.rs", "tests/login.rs"]);
    let gone = vec!["tests/login.rs".to_owned()];
    let deleted = Change { deleted: gone.clone(), shortened: gone, insertions: 0, ..plain() };
    let bare = Change { check: Vec::new(), insertions: 0, deletions: 0, ..change(["logo.png"]) };
    let odd = ODD_TEXTS.map(|text| Change { title: text.into(), ..change([format!("a{text}")]) });
    let large = Change { insertions: 1 << 32, ..change((0..1000).map(|n| format!("src/{n}.rs"))) };
    vec![
        Case::new(
            "it judges a change, and its fix",
            [plain(), Change { fixes: 3, ..plain() }].map(gate),
        ),
        Case::new("it judges a deleted file", [gate(deleted)]),
        Case::new("it judges a change with no lines and no check", [gate(bare)]),
        Case::new("it judges odd titles and paths", odd.map(gate)),
        Case::new("it judges a large change", [gate(large)]),
    ]
}

fn change(files: impl IntoIterator<Item: Into<String>>) -> Change {
    Change {
        name: "login".into(),
        title: "Limit the rate of logins".into(),
        project: "/work".into(),
        target: "main".into(),
        files: files.into_iter().map(Into::into).collect(),
        insertions: 40,
        deletions: 7,
        check: vec!["cargo".into(), "test".into()],
        ..Change::default()
    }
}

impl Describe for Gate {
    fn describe(&self) -> String {
        let Change { files, insertions, deletions, .. } = &self.change;
        let files = list(files.iter().map(|file| one_line(file, 40)));
        format!("land +{insertions} -{deletions} in {files}")
    }
}
