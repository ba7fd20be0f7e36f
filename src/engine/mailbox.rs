//! A lane's pending requests: at most one of each kind, except for those that open or write files.

use std::{
    collections::BTreeMap,
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
};

use super::{Epoch, Kind, Request};

#[derive(Default)]
pub struct Mailbox {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// By kind, and by turn for the kinds that queue.
    pending: BTreeMap<(Kind, u64), (Epoch, Request)>,
    turns: u64,
    is_working: bool,
    is_closed: bool,
}

impl Mailbox {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn put(&self, epoch: Epoch, request: Request) {
        let (mut state, kind) = (self.state(), request.kind());
        state.turns += 1;
        let turn = if matches!(kind, Kind::Open | Kind::Export) { state.turns } else { 0 };
        state.pending.insert((kind, turn), (epoch, request));
        self.changed.notify_all();
    }

    /// Waits for the most urgent request. `None` once the mailbox is closed.
    pub fn take(&self) -> Option<(Epoch, Request)> {
        let is_empty = |state: &mut State| state.pending.is_empty() && !state.is_closed;
        let mut state = self.changed.wait_while(self.state(), is_empty).ok()?;
        state.is_working = !state.is_closed;
        state.pending.pop_first().filter(|_| state.is_working).map(|(_, letter)| letter)
    }

    /// Takes the most urgent request that `is_ready`. Those that queue keep their order.
    #[cfg(target_arch = "wasm32")]
    pub fn take_ready(
        &self,
        mut is_ready: impl FnMut(Epoch, &mut Request) -> bool,
    ) -> Option<(Epoch, Request)> {
        let (mut state, mut last_kind) = (self.state(), None);
        let mut firsts = state
            .pending
            .iter_mut()
            .filter(|((kind, _), _)| last_kind.replace(*kind) != Some(*kind));
        let key =
            firsts.find_map(|(key, (epoch, request))| is_ready(*epoch, request).then_some(*key))?;
        state.pending.remove(&key)
    }

    #[cfg(target_arch = "wasm32")]
    pub fn retain(&self, mut keeps: impl FnMut(Epoch, &Request) -> bool) {
        self.state().pending.retain(|_, (epoch, request)| keeps(*epoch, request));
    }

    /// Ends a piece of work. The `rest` of its request goes back, unless a newer one has come.
    pub fn finish(&self, rest: Option<(Epoch, Request)>) {
        let mut state = self.state();
        if let Some(rest) = rest {
            state.pending.entry((rest.1.kind(), 0)).or_insert(rest);
        }
        state.is_working = false;
        self.changed.notify_all();
    }

    /// Whether a long piece of work should give up, because of a pending request or for good.
    pub fn should_stop(&self, cancels: impl Fn(&Request) -> bool) -> bool {
        let state = self.state();
        state.is_closed || state.pending.values().any(|(_, request)| cancels(request))
    }

    pub fn is_idle(&self) -> bool {
        let state = self.state();
        state.pending.is_empty() && !state.is_working
    }

    /// Or until it is closed.
    pub fn wait_until_idle(&self) {
        let is_busy =
            |state: &mut State| (state.is_working || !state.pending.is_empty()) && !state.is_closed;
        drop(self.changed.wait_while(self.state(), is_busy));
    }

    pub fn close(&self) {
        self.state().is_closed = true;
        self.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_request_of_a_kind_wins_and_urgent_kinds_go_first() {
        let mailbox = Mailbox::default();
        mailbox.put(0, Request::Thumbnails(vec![1, 2]));
        mailbox.put(0, Request::Photo(1));
        mailbox.put(0, Request::Photo(2));
        assert_eq!(mailbox.take(), Some((0, Request::Photo(2))));
        mailbox.finish(None);

        assert_eq!(mailbox.take(), Some((0, Request::Thumbnails(vec![1, 2]))));
        mailbox.put(0, Request::Thumbnails(vec![9]));
        mailbox.finish(Some((0, Request::Thumbnails(vec![2]))));
        assert_eq!(mailbox.take(), Some((0, Request::Thumbnails(vec![9]))));
        assert!(!mailbox.is_idle());
        mailbox.finish(None);
        assert!(mailbox.is_idle());
    }

    #[test]
    fn every_export_is_kept() {
        let mailbox = Mailbox::default();
        let exports = ["b", "a"]
            .map(|name| Request::Export(name.into(), crate::engine::Export::Text(String::new())));
        exports.iter().for_each(|export| mailbox.put(0, export.clone()));
        assert_eq!([(); 2].map(|()| mailbox.take().unwrap().1), exports);
    }
}
