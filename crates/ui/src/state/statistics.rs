//! Which statistics over a split are running, and which are paused or wait to be started.

use boustro_engine::{
    Opened, QueryKind,
    queries::{Scope, Statistic},
};

use super::Connection;

/// Up to this many images, a statistic starts by itself.
const STARTS_UNASKED: usize = 1000;
/// The same with a pretrained model, which takes seconds for each.
const PRETRAINED_STARTS_UNASKED: usize = 100;

#[derive(Default)]
pub struct Statistics {
    /// Whether the user has pressed Run or Pause. It holds when the statistic's settings change.
    choices: Vec<((QueryKind, Scope), bool)>,
    /// Without a window, nobody is there to start one.
    pub all_start_unasked: bool,
}

/// Correcting a caption does not undo the choice.
fn choice_key<S: Statistic>(query: &S) -> (QueryKind, Scope) {
    let mut scope = query.scope();
    scope.data.revision = 0;
    (S::KIND, scope)
}

impl Statistics {
    pub fn is_running<S: Statistic>(&self, opened: &Opened, query: &S) -> bool {
        let key = choice_key(query);
        match self.choices.iter().find(|(known, _)| *known == key) {
            _ if query.models().is_empty() => true,
            Some((_, is_running)) => *is_running,
            None => {
                let is_slow = query.models().into_iter().any(|model| opened.is_pretrained(model));
                let most = if is_slow { PRETRAINED_STARTS_UNASKED } else { STARTS_UNASKED };
                self.all_start_unasked || opened.size_of(query.scope().split) <= most
            }
        }
    }

    pub fn set_running<S: Statistic>(
        &mut self,
        engine: &mut Connection,
        query: &S,
        is_running: bool,
    ) {
        let key = choice_key(query);
        self.choices.retain(|(known, _)| *known != key);
        self.choices.push((key, is_running));
        if !is_running {
            engine.cancel(S::KIND);
        }
    }
}
