//! Reads what git lists with `-z`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// A path's mode and object.
#[derive(Clone, PartialEq)]
pub struct Entry {
    pub mode: String,
    pub id: String,
}

impl Entry {
    pub fn exists(&self) -> bool {
        self.mode != "000000"
    }

    /// A regular file, and not a link.
    pub fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }

    pub fn is_executable(&self) -> bool {
        self.mode == "100755"
    }

    /// A submodule or nested repository, of which a tree knows only the commit.
    pub fn is_repository(&self) -> bool {
        self.mode == "160000"
    }
}

#[derive(Clone)]
pub struct Change {
    pub path: PathBuf,
    pub old: Entry,
    pub new: Entry,
}

/// The fields of output that was asked for with `-z`.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split_inclusive(|&byte| byte == 0).filter_map(|field| field.strip_suffix(b"\0"))
}

pub fn path_from(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// The changes that `diff-tree --no-renames` lists.
pub fn changes(output: &[u8]) -> Vec<Change> {
    let fields: Vec<_> = fields(output).collect();
    let change = |[metadata, path]: &[&[u8]; 2]| {
        // ":OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS"
        let words: Vec<_> = str::from_utf8(metadata).ok()?.strip_prefix(':')?.split(' ').collect();
        let [old_mode, new_mode, old_id, new_id, _] = words[..] else { return None };
        Some(Change {
            path: path_from(path),
            old: Entry { mode: old_mode.into(), id: old_id.into() },
            new: Entry { mode: new_mode.into(), id: new_id.into() },
        })
    };
    fields.as_chunks().0.iter().filter_map(change).collect()
}

/// The mode, id and path of each entry that `ls-files --stage` lists.
pub fn index_entries(output: &[u8]) -> impl Iterator<Item = (&str, &str, &[u8])> {
    fields(output).filter_map(|entry| {
        // "MODE ID STAGE\tPATH"
        let tab = entry.iter().position(|&byte| byte == b'\t')?;
        let mut words = str::from_utf8(&entry[..tab]).ok()?.split(' ');
        Some((words.next()?, words.next()?, &entry[tab + 1..]))
    })
}
