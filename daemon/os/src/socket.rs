//! Both ends of the control socket, also in a folder too deep for a socket address.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use rustix::io::FdFlags;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketType};

/// The longest path that fits a socket address, in bytes.
pub const MAX_PATH_BYTES: usize = if cfg!(target_os = "linux") { 107 } else { 103 };

/// The kernel caps this at its own limit.
const BACKLOG: i32 = 4096;

pub fn connect(path: &Path) -> io::Result<UnixStream> {
    with_short_path(path, |path| UnixStream::connect(path))
}

/// Listens at `path`, where there must be no file. Only the owner can ever connect.
pub fn bind(path: &Path) -> io::Result<UnixListener> {
    let socket = rustix::net::socket(AddressFamily::UNIX, SocketType::STREAM, None)?;
    rustix::io::fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
    // Linux gives the file the socket's mode. Elsewhere it is enough that nobody can connect
    // before `listen`. The umask would do too, but it is process-wide, and agents inherit it.
    #[cfg(target_os = "linux")]
    rustix::fs::fchmod(&socket, rustix::fs::Mode::from_raw_mode(0o600))?;
    with_short_path(path, |path| Ok(rustix::net::bind(&socket, &SocketAddrUnix::new(path)?)?))?;
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    rustix::net::listen(&socket, BACKLOG)?;
    Ok(socket.into())
}

/// Calls `operation` with a name for `path` that fits a socket address.
fn with_short_path<T>(
    path: &Path,
    operation: impl FnOnce(&Path) -> io::Result<T>,
) -> io::Result<T> {
    let length = path.as_os_str().len();
    if length <= MAX_PATH_BYTES {
        return operation(path);
    }
    if let (Some(folder), Some(name)) = (path.parent(), path.file_name()) {
        let folder = File::open(folder)?;
        let alias = PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd()));
        if alias.is_dir() {
            return operation(&alias.join(name));
        }
    }
    Err(io::Error::new(
        io::ErrorKind::InvalidInput,
        format!(
            "the socket's path has {length} bytes, and this system allows {MAX_PATH_BYTES}: \
             set ROUSE_HOME to a shorter path, or to a link to this one"
        ),
    ))
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use super::*;

    fn carries_a_byte_and_is_private(path: &Path) {
        let listener = bind(path).unwrap();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        connect(path).unwrap().write_all(b"x").unwrap();
        let mut received = String::new();
        listener.accept().unwrap().0.read_to_string(&mut received).unwrap();
        assert_eq!(received, "x");
    }

    #[test]
    fn the_socket_admits_its_owner_alone() {
        let folder = tempfile::tempdir().unwrap();
        carries_a_byte_and_is_private(&folder.path().join("rouse.sock"));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_folder_too_deep_for_an_address_works() {
        let folder = tempfile::tempdir().unwrap();
        let deep = folder.path().join("d".repeat(200));
        fs::create_dir(&deep).unwrap();
        carries_a_byte_and_is_private(&deep.join("rouse.sock"));
    }
}
