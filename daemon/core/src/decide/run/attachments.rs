//! What messages carry beside their text: files, an effort, and the mark of a command.

use crate::decide::command::NewAttachment;
use crate::model::{Attachment, Extras, Item, Run};
use crate::rows::key::{self, Owned};
use crate::{Step, ThreadNo};

const PART_BYTES: usize = 256 << 10;

impl Step<'_> {
    pub(super) fn store_attachments(
        &mut self,
        no: ThreadNo,
        files: Vec<NewAttachment>,
    ) -> Vec<Attachment> {
        let store = |NewAttachment { name, media_type, content }| {
            let made = &mut self.thread_mut(no).attachments_made;
            *made += 1;
            let number = *made;
            for (part, bytes) in (0..).zip(content.chunks(PART_BYTES)) {
                let key = key::owned(no, Owned::Attachment, &[number, part]);
                self.batch.put_bytes(key, bytes.into());
            }
            Attachment::new(number, name, media_type, content.len() as u64)
        };
        files.into_iter().map(store).collect()
    }

    /// The same extras for another run. Its files are copied, since each run is pruned by itself.
    pub(super) fn copy_extras(&mut self, no: ThreadNo, extras: Extras) -> Extras {
        let copy = |Attachment { no: number, name, media_type, .. }| NewAttachment {
            name,
            media_type,
            content: self.tables().attachment(no, number),
        };
        let files = extras.attachments.into_iter().map(copy).collect();
        Extras { attachments: self.store_attachments(no, files), ..extras }
    }

    pub(crate) fn erase_attachments(&mut self, no: ThreadNo, extras: &Extras) {
        for file in &extras.attachments {
            let parts = key::under(key::owned(no, Owned::Attachment, &[file.no]));
            self.batch.remove_all(self.env.rows, parts);
        }
    }

    /// The extras of all the messages that make a run's prompt.
    pub(super) fn extras_of_prompt(&self, no: ThreadNo, run: &Run) -> Extras {
        let mut all = Extras::default();
        if run.prompt.is_empty() {
            return run.extras.clone();
        }
        for &item in &run.prompt {
            let extras = match self.tables().item(no, run.no, item) {
                Some(Item::Message(message)) if item > 0 => message.extras,
                _ => run.extras.clone(),
            };
            all.attachments.extend(extras.attachments);
            all.effort = extras.effort.or(all.effort);
        }
        all
    }
}
