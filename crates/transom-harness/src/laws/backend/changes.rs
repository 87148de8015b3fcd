//! Checking a backend's record of changes, as incremental checkpoints use it.

use std::collections::BTreeMap;

use transom_state::{Backend, Change, Scope};

use super::{Expected, TestRow};

/// The lists of each key.
pub(super) type Rows = BTreeMap<String, BTreeMap<u8, Vec<u32>>>;

impl Expected {
    /// Applies the backend's changes to the rows that it has reported before, and requires that the
    /// result is its state.
    pub(super) fn take_changes<B: Backend<String, TestRow>>(
        &mut self,
        backend: &mut B,
    ) -> Result<(), B::Error> {
        let earlier = self.taken.take().filter(|_| backend.changed_share().is_some());
        let scope = if earlier.is_some() { Scope::Changed } else { Scope::All };
        let mut reported = Rows::new();
        backend.take_changes(scope, |key, change| {
            let lists = reported.entry(key.clone()).or_default();
            let row = match change {
                Change::Removed => return,
                Change::Row(row) => row,
                Change::InPlace(row) => row,
            };
            for (&namespace, list) in row.iter() {
                lists.entry(namespace).or_default().extend(list);
            }
        })?;
        let mut taken = earlier.unwrap_or_default();
        taken.append(&mut reported);

        let none = BTreeMap::new();
        let fault = self.keys.keys().chain(taken.keys()).find_map(|key| {
            let left = self.keys.get(key).map_or(&none, |expected| &expected.lists);
            let found = taken.get(key).unwrap_or(&none);
            (left != found).then(|| {
                format!("the row of {key:?} is {left:?}, and by the changes it would be {found:?}")
            })
        });
        self.fault = self.fault.take().or(fault);
        self.taken = Some(taken);
        Ok(())
    }
}
