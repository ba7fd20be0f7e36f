//! Keeps the corrections that are not on a disk in the browser's storage, so that they outlast the
//! page. Each has an entry of its own, so two tabs never overwrite each other's.

use std::collections::BTreeMap;

use super::storage;
use crate::state::saving::Saving;

pub struct KeptCorrections {
    /// What the entries' keys start with. It has the format's version and the page's path.
    prefix: String,
    /// The key of each record that is stored, by its number.
    keys: BTreeMap<u64, String>,
}

impl KeptCorrections {
    /// Gives `saving` the records of earlier visits.
    pub fn restore(saving: &mut Saving) -> Self {
        let path = web_sys::window().and_then(|window| window.location().pathname().ok());
        let path = path.unwrap_or_default();
        let prefix = format!("boustro-correction-1 {} ", path.trim_end_matches("index.html"));
        let mut keys = BTreeMap::new();
        if let Some(storage) = storage() {
            let all =
                (0..storage.length().unwrap_or(0)).filter_map(|index| storage.key(index).ok()?);
            let mut own = Vec::from_iter(all.filter(|key| key.starts_with(&prefix)));
            own.sort_unstable();
            for key in own {
                let json = storage.get_item(&key).ok().flatten();
                keys.extend(
                    json.and_then(|json| saving.restore(&json)).map(|number| (number, key)),
                );
            }
        }
        Self { prefix, keys }
    }

    /// Stores the records that are new, and removes those that are gone.
    pub fn update(&mut self, saving: &mut Saving) {
        let Some(storage) = storage() else { return };
        self.keys.retain(|number, key| {
            let is_gone = saving.records.binary_search_by_key(number, |it| it.number).is_err();
            !(is_gone && storage.remove_item(key).is_ok())
        });
        for record in &saving.records {
            if self.keys.contains_key(&record.number) {
                continue;
            }
            // The keys sort by time.
            let key =
                format!("{}{:015} {:09}", self.prefix, js_sys::Date::now() as u64, record.number);
            if serde_json::to_string(record).is_ok_and(|json| storage.set_item(&key, &json).is_ok())
            {
                self.keys.insert(record.number, key);
            }
        }
        saving.is_kept_by_browser = self.keys.len() == saving.records.len();
    }
}
