//! Which statistics over a split are running, and which are paused or wait to be started.

use boustro_engine::{
    QueryKind,
    queries::{Scope, Statistic},
};

use super::Workspace;

/// Up to this many images, a statistic starts by itself.
const STARTS_UNASKED: usize = 1000;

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

impl Workspace {
    /// The split that the gallery shows.
    pub fn scope(&self) -> Option<Scope> {
        let is_extracted = self.extraction_progress().is_none();
        Some(Scope { data: self.data_id()?, split: self.list.split, is_extracted })
    }

    pub fn is_running<S: Statistic>(&self, query: &S) -> bool {
        let key = choice_key(query);
        match self.statistics.choices.iter().find(|(known, _)| *known == key) {
            _ if query.models().is_empty() => true,
            Some((_, is_running)) => *is_running,
            None => {
                self.statistics.all_start_unasked
                    || self.size_of(query.scope().split) <= STARTS_UNASKED
            }
        }
    }

    pub fn set_running<S: Statistic>(&mut self, query: &S, is_running: bool) {
        let key = choice_key(query);
        self.statistics.choices.retain(|(known, _)| *known != key);
        self.statistics.choices.push((key, is_running));
        if !is_running {
            self.engine.cancel(S::KIND);
        }
    }
}
