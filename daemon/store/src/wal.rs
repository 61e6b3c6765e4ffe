//! The write-ahead log, where a commit goes first: one write and one sync, whatever the size of the store.
//!
//! A commit to redb that can be reopened quickly after a crash takes two syncs, and saves a map of
//! the whole file. So the log gathers commits, and they are flushed to redb together.

use std::sync::Arc;

use redb::StorageBackend;
use rouse_core::rows::Changes;

use crate::error::StoreError;
use crate::record::{MAX_PLAIN_BYTES, encode, plain_len, replay};

/// The log's size: small enough to replay at start-up, and to flush without a noticeable pause.
pub const CAPACITY: usize = 1 << 20;
/// The file grows by this much, since a sync costs more when its length has changed.
const GROWTH: usize = 128 << 10;

pub struct Wal {
    file: Arc<dyn StorageBackend>,
    capacity: usize,
    epoch: u128,
    /// Where the next record goes.
    offset: usize,
    file_len: usize,
    /// The size of the records so far, before compression. Their changes are held in memory too.
    plain_len: usize,
}

impl Wal {
    /// Returns the log, and the sum of its records of this `epoch`.
    pub fn open(
        file: Arc<dyn StorageBackend>,
        capacity: usize,
        epoch: u128,
    ) -> Result<(Self, Changes), StoreError> {
        let mut bytes = vec![0; file.len()?.min(CAPACITY as u64) as usize];
        file.read(0, &mut bytes)?;
        let (changes, end) = replay(&bytes, epoch)?;
        if end > 0 {
            // The last record may never have been synced, and no later one may be durable without it.
            file.write(0, &bytes[..end])?;
            file.sync_data()?;
            tracing::debug!(bytes = end, rows = changes.len(), "replayed the write-ahead log");
        }
        let (file_len, plain_len) = (bytes.len(), plain_len(&changes));
        Ok((Self { file, capacity, epoch, offset: end, file_len, plain_len }, changes))
    }

    /// Appends a record and syncs it. Returns false, and writes nothing, if it does not fit.
    pub fn append(&mut self, changes: &Changes) -> Result<bool, StoreError> {
        let plain_len = self.plain_len + plain_len(changes);
        if plain_len > MAX_PLAIN_BYTES {
            return Ok(false);
        }
        let mut record = encode(changes, self.epoch, self.offset)?;
        let end = self.offset + record.len();
        if end > self.capacity {
            return Ok(false);
        }
        if end > self.file_len {
            self.file_len = end.next_multiple_of(GROWTH).min(self.capacity);
            self.file.set_len(self.file_len as u64)?;
            record.resize(self.file_len - self.offset, 0);
        }
        self.file.write(self.offset as u64, &record)?;
        self.file.sync_data()?;
        (self.offset, self.plain_len) = (end, plain_len);
        Ok(true)
    }

    /// Starts again at offset 0, after a flush. The old records don't match the new `epoch`.
    pub fn restart(&mut self, epoch: u128) {
        (self.epoch, self.offset, self.plain_len) = (epoch, 0, 0);
    }

    /// Empties the file, so that an older copy of the store that is put back finds nothing in it.
    pub fn truncate(&mut self) -> Result<(), StoreError> {
        self.file_len = 0;
        Ok(self.file.set_len(0)?)
    }
}
