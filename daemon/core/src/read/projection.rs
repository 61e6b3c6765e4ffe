//! A thread's runs, with all that belongs to them.

use rouse_protocol::Refusal;
use rouse_protocol::method::{GetThreadProjection, Projection};

use super::{Reader, parse_cursor};
use crate::CoreConfig;
use crate::model::{Item, Run, Task, Thread};
use crate::open::Open;
use crate::policy::Policies;
use crate::rows::Direction;
use crate::rows::key::Owned;

const DEFAULT_RUNS: u32 = 100;
/// Once a projection holds this much text, older runs are left to the next page.
const MAX_BYTES: usize = 64 << 20;

impl Reader<'_> {
    pub fn projection(
        &self,
        ask: &GetThreadProjection,
        policies: &dyn Policies,
        rules: &CoreConfig,
    ) -> Result<Projection, Refusal> {
        let thread = self.tables.thread_by_id(&ask.thread_id)?;
        let before = parse_cursor(ask.cursor.as_deref())?;
        let mut open = Open::load(self.tables, thread);
        open.hold = self.hold(&open.thread, open.is_waiting());
        let (thread, no) = (&open.thread, open.thread.no);
        let order = self.order_of(&open, policies, rules);
        let mut page = Page {
            reader: self,
            thread,
            bytes: 0,
            projection: Projection {
                sequence: self.tables.sequence(),
                thread: open.view(),
                runs: Vec::new(),
                attempts: Vec::new(),
                nodes: Vec::new(),
                messages: Vec::new(),
                tasks: Vec::new(),
                runtime_requests: Vec::new(),
                delivery_order: order.into_iter().map(|run| no.run_id(run)).collect(),
                next_cursor: None,
            },
        };

        // Newest first, so that it is the oldest that are left out.
        let mut unfinished = open.runs.values().rev().filter(|_| before.is_none()).peekable();
        let mut oldest = before.unwrap_or(u32::MAX);
        let finished =
            self.tables.all::<Run>(no, Owned::FinishedRun, 0..oldest, Direction::Backwards);
        for (run, count) in finished.zip(0..) {
            if count >= ask.limit.unwrap_or(DEFAULT_RUNS) || (count > 0 && page.bytes > MAX_BYTES) {
                page.projection.next_cursor = Some(oldest.to_string());
                break;
            }
            while let Some(newer) = unfinished.next_if(|newer| newer.no > run.no) {
                page.add(newer);
            }
            page.add(&run);
            oldest = run.no;
        }
        unfinished.for_each(|run| page.add(run));
        // Open tasks are shown however old their run is.
        let is_left_out = |task: &&Task| task.run < oldest && !open.runs.contains_key(&task.run);
        for task in open.tasks.values().rev().filter(is_left_out).filter(|_| before.is_none()) {
            page.add_task(task);
        }
        Ok(page.finish())
    }

    fn order_of(&self, open: &Open, policies: &dyn Policies, rules: &CoreConfig) -> Vec<u32> {
        let context =
            open.policy_context(&open.thread.policies.ordering, &rules.ordering, self.now);
        open.delivery_order(policies, &context).0.collect()
    }

    /// The queued runs, in the order in which they would start.
    pub fn queue(&self, thread: Thread, policies: &dyn Policies, rules: &CoreConfig) -> Vec<Run> {
        let mut open = Open::load(self.tables, thread);
        let order = self.order_of(&open, policies, rules);
        order.iter().filter_map(|run| open.runs.remove(run)).collect()
    }
}

/// A projection that is being filled backwards.
struct Page<'a> {
    reader: &'a Reader<'a>,
    thread: &'a Thread,
    projection: Projection,
    bytes: usize,
}

impl Page<'_> {
    fn add(&mut self, run: &Run) {
        let (tables, no) = (self.reader.tables, self.thread.no);
        let items = if run.items == 0 { Vec::new() } else { tables.items(no, &[run.no]) };
        for (index, item, streamed) in items.into_iter().rev() {
            self.bytes += streamed.len();
            match item {
                Item::Message(mut message) => {
                    self.bytes += message.text.len();
                    message.text += &streamed;
                    self.projection.messages.push(message.view(no, run.no, index));
                }
                Item::Node(node) => {
                    let texts = [&node.text, &node.input, &node.diff];
                    self.bytes += texts.into_iter().flatten().map(String::len).sum::<usize>();
                    self.projection.nodes.push(node.view(no, run.no, index, &streamed));
                }
                Item::Request(request) => {
                    let request = request.view(self.thread, run.no, index);
                    self.projection.runtime_requests.push(request);
                }
                Item::Task(task) => {
                    let Some(task) = tables.task(no, task) else { continue };
                    self.projection.nodes.push(task.node(no));
                    self.add_task(&task);
                }
            }
        }
        let text = tables.message_text(no, run, 0);
        self.bytes += text.len();
        let projection = &mut self.projection;
        projection.messages.push(run.message(text).view(no, run.no, 0));
        projection.nodes.push(run.root_node(no));
        projection.attempts.extend((1..=run.attempts.len()).rev().map(|n| run.attempt_view(no, n)));
        projection.runs.push(run.view(no, projection.thread.hold.is_some()));
    }

    fn add_task(&mut self, task: &Task) {
        let result = self.reader.tables.result(self.thread.no, task);
        self.bytes += result.as_ref().map_or(0, String::len);
        self.projection.tasks.push(task.view(self.thread.no, result));
    }

    fn finish(self) -> Projection {
        let mut projection = self.projection;
        projection.runs.reverse();
        projection.attempts.reverse();
        projection.nodes.reverse();
        projection.messages.reverse();
        projection.tasks.reverse();
        projection.runtime_requests.reverse();
        projection
    }
}
