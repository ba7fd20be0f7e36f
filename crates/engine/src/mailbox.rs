//! The queue of one lane (worker thread): commands in the order of their arrival, and the newest
//! list of each kind of query.

use std::collections::{BTreeMap, VecDeque};

use parking_lot::{Condvar, Mutex};

use super::{Command, Lane, QueryKind, query::AnyQuery};

#[derive(Default)]
pub struct Mailbox {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    commands: VecDeque<Command>,
    /// A query stays here while it runs, until it is finished or the list is replaced.
    queries: BTreeMap<QueryKind, Vec<AnyQuery>>,
    is_working: bool,
    /// Whether that work stores a correction.
    is_saving: bool,
    is_closed: bool,
}

/// One piece of work.
pub enum Task {
    Command(Box<Command>),
    Queries(QueryKind, Vec<AnyQuery>),
}

impl State {
    fn is_empty(&self) -> bool {
        self.commands.is_empty() && self.queries.is_empty()
    }

    /// The first command that is ready, or else a batch of the most urgent queries that are.
    fn next(
        &mut self,
        is_command_ready: impl Fn(&Command) -> bool,
        is_query_ready: impl Fn(&AnyQuery) -> bool,
    ) -> Option<Task> {
        let mut blocked_lanes = Vec::new();
        for (index, command) in self.commands.iter().enumerate() {
            if !blocked_lanes.contains(&command.lane()) && is_command_ready(command) {
                return self.commands.remove(index).map(|command| Task::Command(command.into()));
            }
            blocked_lanes.push(command.lane());
        }
        self.queries.iter().find_map(|(&kind, queries)| {
            let ready = queries.iter().filter(|query| is_query_ready(query));
            let batch: Vec<_> = ready.take(kind.batch_size()).cloned().collect();
            (!batch.is_empty()).then_some(Task::Queries(kind, batch))
        })
    }
}

impl Mailbox {
    /// In the lanes of extraction and downloads, the new command replaces any that are waiting.
    pub fn put_command(&self, command: Command) {
        let mut state = self.state.lock();
        if matches!(command.lane(), Lane::Extraction | Lane::Network) {
            state.commands.retain(|earlier| earlier.lane() != command.lane());
        }
        state.commands.push_back(command);
        self.changed.notify_all();
    }

    pub fn put_queries(&self, kind: QueryKind, queries: Vec<AnyQuery>) {
        let mut state = self.state.lock();
        if queries.is_empty() {
            state.queries.remove(&kind);
        } else {
            state.queries.insert(kind, queries);
        }
        self.changed.notify_all();
    }

    /// The most urgent task that is ready, without waiting.
    #[cfg(target_arch = "wasm32")]
    pub fn take_ready(
        &self,
        is_command_ready: impl Fn(&Command) -> bool,
        is_query_ready: impl Fn(&AnyQuery) -> bool,
    ) -> Option<Task> {
        self.state.lock().next(is_command_ready, is_query_ready)
    }

    /// Calls `look` with the waiting commands and queries.
    #[cfg(target_arch = "wasm32")]
    pub fn inspect<T>(
        &self,
        look: impl FnOnce(&VecDeque<Command>, &BTreeMap<QueryKind, Vec<AnyQuery>>) -> T,
    ) -> T {
        let state = self.state.lock();
        look(&state.commands, &state.queries)
    }

    /// Ends a task. The `rest` of a command goes back, unless a newer command has come for that lane.
    pub fn finish(&self, rest: Option<Command>) {
        let mut state = self.state.lock();
        if let Some(rest) = rest
            && state.commands.iter().all(|newer| newer.lane() != rest.lane())
        {
            state.commands.push_back(rest);
        }
        state.is_working = false;
        state.is_saving = false;
        self.changed.notify_all();
    }

    /// The unfinished queries of the batch go to the back of their list, so that they take turns.
    pub fn remove_finished(&self, kind: QueryKind, batch: &[AnyQuery], finished: &[AnyQuery]) {
        let mut state = self.state.lock();
        if let Some(queries) = state.queries.get_mut(&kind) {
            // A query that holds a NaN equals nothing, not even itself, and would run for ever.
            queries.retain(|query| query.eq(query));
            let ran: Vec<_> = queries.extract_if(.., |query| batch.contains(query)).collect();
            queries.extend(ran.into_iter().filter(|query| !finished.contains(query)));
            if queries.is_empty() {
                state.queries.remove(&kind);
            }
        }
    }

    /// Whether a long download should give up: `cancel` has arrived, or the engine is closing.
    pub fn should_stop(&self, cancel: &Command) -> bool {
        let state = self.state.lock();
        state.is_closed || state.commands.contains(cancel)
    }

    /// Whether a query that is running is still in its list.
    pub fn wants(&self, query: &AnyQuery) -> bool {
        let state = self.state.lock();
        !state.is_closed && state.queries.get(&query.kind()).is_some_and(|all| all.contains(query))
    }

    /// Also returns when the mailbox is closed.
    pub fn wait_until_idle(&self) {
        let is_busy =
            |state: &mut State| (state.is_working || !state.is_empty()) && !state.is_closed;
        self.changed.wait_while(&mut self.state.lock(), is_busy);
    }
}

/// What only a lane with a thread of its own needs.
#[cfg(not(target_arch = "wasm32"))]
impl Mailbox {
    /// Waits for the most urgent task. `None` once the mailbox is closed.
    pub fn take(&self) -> Option<Task> {
        let must_wait = |state: &mut State| state.is_empty() && !state.is_closed;
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, must_wait);
        if state.is_closed {
            return None;
        }
        state.is_working = true;
        let task = state.next(|_| true, |_| true);
        state.is_saving = matches!(&task, Some(Task::Command(command)) if command.is_correction());
        task
    }

    pub fn waiting_commands(&self) -> usize {
        self.state.lock().commands.len()
    }

    pub fn is_idle(&self) -> bool {
        let state = self.state.lock();
        state.is_empty() && !state.is_working
    }

    pub fn wait_until_saved(&self) {
        let has_unsaved = |state: &mut State| {
            state.is_saving || state.commands.iter().any(Command::is_correction)
        };
        self.changed.wait_while(&mut self.state.lock(), has_unsaved);
    }

    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        DataId, Image, Open,
        queries::{Photo, Thumbnail},
        query::Registered,
    };

    fn image(index: usize) -> Image {
        Image { data: DataId::default(), index }
    }

    fn photos(indices: &[usize]) -> Vec<AnyQuery> {
        indices.iter().map(|&index| Photo(image(index)).into_any()).collect()
    }

    fn take_queries(mailbox: &Mailbox) -> Vec<AnyQuery> {
        match mailbox.take() {
            Some(Task::Queries(_, batch)) => batch,
            _ => panic!("no queries wait"),
        }
    }

    #[test]
    fn the_newest_list_of_a_kind_wins_and_urgent_kinds_go_first() {
        let mailbox = Mailbox::default();
        mailbox.put_queries(QueryKind::Thumbnail, vec![Thumbnail(image(1)).into_any()]);
        mailbox.put_queries(QueryKind::Photo, photos(&[1]));
        mailbox.put_queries(QueryKind::Photo, photos(&[2]));
        let batch = take_queries(&mailbox);
        assert!(batch == photos(&[2]));

        // Cancelled while it runs, an unfinished query does not come back.
        mailbox.put_queries(QueryKind::Photo, Vec::new());
        mailbox.remove_finished(QueryKind::Photo, &batch, &[]);
        let batch = take_queries(&mailbox);
        assert!(batch == [Thumbnail(image(1)).into_any()] && !mailbox.is_idle());
        mailbox.remove_finished(QueryKind::Thumbnail, &batch, &batch);
        mailbox.finish(None);
        assert!(mailbox.is_idle());
    }

    #[test]
    fn unfinished_queries_take_turns() {
        let mailbox = Mailbox::default();
        mailbox.put_queries(QueryKind::Photo, photos(&[1, 2]));
        for expected in [1, 2, 1] {
            let batch = take_queries(&mailbox);
            assert!(batch == photos(&[expected]));
            mailbox.remove_finished(QueryKind::Photo, &batch, &[]);
        }
    }

    #[test]
    fn every_command_is_kept_in_order() {
        let mailbox = Mailbox::default();
        let commands = [2, 1].map(|number| Command::Open(Open { number, ..Open::default() }));
        for command in &commands {
            mailbox.put_command(command.clone());
        }
        for command in commands {
            assert!(matches!(mailbox.take(), Some(Task::Command(taken)) if *taken == command));
        }
    }
}
