//! A conversation as another session is told of it: its words, without tool calls or thoughts.

use serde::{Deserialize, Serialize};

use super::codec::stored_as_is;

stored! {
    /// One turn. A fork stores those that it inherits.
    PastTurn {
        remarks: Vec<Remark>,
    } if_set {
        /// The files that its tool calls edited.
        files: Vec<String>,
    }
}

stored! {
    Remark {
        kind: RemarkKind,
        text: String,
    } if_set {}
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RemarkKind {
    Request,
    /// The results of delegated tasks.
    Results,
    Answer,
    Plan,
}

stored_as_is!(RemarkKind);
