//! A thread's runs, with all that belongs to them.

use rouse_api::Refusal;
use rouse_api::method::{GetThreadProjection, Projection};

use super::{Reader, parse_cursor};
use crate::CoreConfig;
use crate::loaded::LoadedThread;
use crate::model::{Item, Run, Task, Thread};
use crate::policy::Policies;
use crate::rows::Direction;
use crate::rows::key::Owned;

const DEFAULT_RUNS: u32 = 100;
/// Once a projection holds this much text, older runs are left to the next page.
const MAX_BYTES: usize = 64 << 20;

impl Reader<'_> {
    pub fn projection(
        &self,
        params: &GetThreadProjection,
        policies: &dyn Policies,
        config: &CoreConfig,
    ) -> Result<Projection, Refusal> {
        let thread = self.tables.thread_by_id(&params.thread_id)?;
        let before = parse_cursor(params.cursor.as_deref())?;
        let mut loaded = LoadedThread::load(self.tables, thread);
        loaded.hold = self.hold(&loaded.thread, loaded.is_waiting());
        let (thread, no) = (&loaded.thread, loaded.thread.no);
        let order = self.order_of(&loaded, policies, config);
        let mut builder = ProjectionBuilder {
            reader: self,
            thread,
            bytes: 0,
            queued_room: params.max_queued_bytes.map_or(usize::MAX, |bytes| bytes as usize),
            projection: Projection {
                sequence: self.tables.sequence(),
                thread: loaded.view(),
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
        let mut unfinished = loaded.runs.values().rev().filter(|_| before.is_none()).peekable();
        let mut oldest = before.unwrap_or(u32::MAX);
        let finished =
            self.tables.all::<Run>(no, Owned::FinishedRun, 0..oldest, Direction::Backwards);
        for (run, count) in finished.zip(0..) {
            if count >= params.limit.unwrap_or(DEFAULT_RUNS)
                || (count > 0 && builder.bytes > MAX_BYTES)
            {
                builder.projection.next_cursor = Some(oldest.to_string());
                break;
            }
            while let Some(newer) = unfinished.next_if(|newer| newer.no > run.no) {
                builder.add(newer);
            }
            builder.add(&run);
            oldest = run.no;
        }
        unfinished.for_each(|run| builder.add(run));
        // Open tasks are shown however old their run is.
        let is_left_out = |task: &&Task| task.run < oldest && !loaded.runs.contains_key(&task.run);
        for task in loaded.tasks.values().rev().filter(is_left_out).filter(|_| before.is_none()) {
            builder.add_task(task);
        }
        Ok(builder.finish())
    }

    fn order_of(
        &self,
        loaded: &LoadedThread,
        policies: &dyn Policies,
        config: &CoreConfig,
    ) -> Vec<u32> {
        let context =
            loaded.policy_context(&loaded.thread.policies.ordering, &config.ordering, self.now);
        loaded.delivery_order(policies, &context).0.collect()
    }

    /// The queued runs, in the order in which they would start.
    pub fn queue(&self, thread: Thread, policies: &dyn Policies, config: &CoreConfig) -> Vec<Run> {
        let mut loaded = LoadedThread::load(self.tables, thread);
        let order = self.order_of(&loaded, policies, config);
        order.iter().filter_map(|run| loaded.runs.remove(run)).collect()
    }
}

/// Builds a projection from the newest run to the oldest.
struct ProjectionBuilder<'a> {
    reader: &'a Reader<'a>,
    thread: &'a Thread,
    projection: Projection,
    bytes: usize,
    /// How much more of queued messages' text is included whole.
    queued_room: usize,
}

impl ProjectionBuilder<'_> {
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
        let queued_bytes = run.position.map_or(0, |_| run.text.tail_bytes);
        let is_cut = queued_bytes > self.queued_room;
        self.queued_room -= if is_cut { 0 } else { queued_bytes };
        let text = if is_cut { run.text.head.clone() } else { tables.message_text(no, run, 0) };
        self.bytes += text.len();
        let mut prompt = run.message(text).view(no, run.no, 0);
        prompt.omitted_bytes = is_cut.then_some(queued_bytes as u64);
        let projection = &mut self.projection;
        projection.messages.push(prompt);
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
