//! The folder that holds the files which a plugin gives its agent.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rouse_os::home::private_dir;
use rouse_os::random;

/// The folder is made when the first file is written, and removed when this is dropped.
pub struct PrivateDir {
    path: PathBuf,
    is_made: bool,
}

impl PrivateDir {
    pub fn new_in(parent: &Path) -> Self {
        let name = format!("{:016x}", u64::from_ne_bytes(random()));
        Self { path: parent.join(name), is_made: false }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn write(&mut self, name: &str, content: &str) -> io::Result<()> {
        self.is_made = true;
        private_dir(&self.path)?;
        let mut options = OpenOptions::new();
        let options = options.write(true).create(true).truncate(true).mode(0o600);
        options.open(self.path.join(name))?.write_all(content.as_bytes())
    }
}

impl Drop for PrivateDir {
    fn drop(&mut self) {
        if self.is_made {
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}
