//! Where a commit goes first: one write and one sync, whatever the size of the store.
//!
//! A commit to redb that can be reopened quickly after a crash takes two syncs, and saves a map of
//! the whole file. So the journal gathers commits, and they are folded into redb together.

use std::sync::Arc;

use redb::StorageBackend;
use rouse_core::rows::Changes;

use super::record::{encode, encoded_len, replay};

/// Small enough to replay at start-up, and to fold without a pause that anyone would notice.
pub const CAPACITY: usize = 1 << 20;
/// The file grows by this much, since a sync costs more when its length has changed.
const GROWTH: usize = 128 << 10;

pub struct Journal {
    file: Arc<dyn StorageBackend>,
    capacity: usize,
    epoch: u128,
    /// Of the last record, and of the file.
    end: usize,
    length: usize,
}

impl Journal {
    /// Also returns all that has been committed in this epoch.
    pub fn open(
        file: Arc<dyn StorageBackend>,
        capacity: usize,
        epoch: u128,
    ) -> anyhow::Result<(Self, Changes)> {
        let mut bytes = vec![0; file.len()?.min(CAPACITY as u64) as usize];
        file.read(0, &mut bytes)?;
        let (changes, end) = replay(&bytes, epoch)?;
        if end > 0 {
            // The last may never have been synced, and no later one must be durable without it.
            file.write(0, &bytes[..end])?;
            file.sync_data()?;
        }
        Ok((Self { file, capacity, epoch, end, length: bytes.len() }, changes))
    }

    /// Returns false, and writes nothing, if they don't fit.
    pub fn append(&mut self, changes: &Changes) -> anyhow::Result<bool> {
        let end = self.end + encoded_len(changes);
        if end > self.capacity {
            return Ok(false);
        }
        let mut record = encode(changes, self.epoch, self.end);
        if end > self.length {
            self.length = end.next_multiple_of(GROWTH).min(self.capacity);
            self.file.set_len(self.length as u64)?;
            record.resize(self.length - self.end, 0);
        }
        self.file.write(self.end as u64, &record)?;
        self.file.sync_data()?;
        self.end = end;
        Ok(true)
    }

    /// All that it held is in redb now.
    pub fn restart(&mut self, epoch: u128) {
        (self.epoch, self.end) = (epoch, 0);
    }

    /// Empties the file, so that an older copy of the store that is put back finds nothing in it.
    pub fn discard(&mut self) -> anyhow::Result<()> {
        self.length = 0;
        Ok(self.file.set_len(0)?)
    }
}
