//! Where a home's page is served, for `rouse web pair` and for the links in notices.
//!
//! Each server keeps a locked file that holds its origin, so one that was killed leaves no claim.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rouse_api::Timestamp;
use rouse_client::Home;
use rouse_os::home::private_dir;
use tempfile::NamedTempFile;

use crate::{Error, Origin};

/// What a name can't hold as one segment of a path.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// A screen that a notice can lead to.
#[derive(Debug, Clone, Copy)]
pub enum Screen<'a> {
    Inbox,
    Jobs,
    Job(&'a str),
    Thread(&'a str),
    Report,
}

impl Screen<'_> {
    pub fn url(self, origin: &Origin) -> String {
        match self {
            Self::Inbox => format!("{origin}/"),
            Self::Jobs => format!("{origin}/jobs"),
            Self::Job(name) => format!("{origin}/jobs/{}", utf8_percent_encode(name, RESERVED)),
            Self::Thread(id) => format!("{origin}/threads/{}", utf8_percent_encode(id, RESERVED)),
            Self::Report => format!("{origin}/report"),
        }
    }
}

/// The origin of the running server that started last.
pub fn current(home: &Home) -> Option<Origin> {
    let latest = files(home).filter(|path| is_locked(path)).max()?;
    fs::read_to_string(latest).ok()?.parse().ok()
}

/// Says that a server is at `origin`, for as long as the returned file is open.
pub(crate) fn announce(home: &Home, origin: &Origin) -> Result<File, Error> {
    for left_over in files(home).filter(|path| !is_locked(path)) {
        // Another server that is starting may have removed it first.
        let _ = fs::remove_file(left_over);
    }
    let write = || -> io::Result<File> {
        private_dir(&folder(home))?;
        // It is written elsewhere, so that nobody finds it before it is locked.
        let mut draft = NamedTempFile::new_in(home.web())?;
        draft.as_file().lock()?;
        write!(draft, "{origin}")?;
        let name = format!("{}-{}", Timestamp::now().0, std::process::id());
        Ok(draft.persist(folder(home).join(name))?)
    };
    write().map_err(Error::in_file(&home.web()))
}

fn folder(home: &Home) -> PathBuf {
    home.web().join("servers")
}

fn files(home: &Home) -> impl Iterator<Item = PathBuf> {
    folder(home).read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_locked(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
