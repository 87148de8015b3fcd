//! The aggregates of a chunk's groups, worked out before the rows are routed.
//!
//! The worker that has decoded the rows still has them in its cache, and any worker can do this, even
//! if all rows have one key.

use transom_io::Batch;

use super::Aggregates;
use super::slot::Slot;

/// For each group, a slot for each input. It is `None` if the key's worker must add the rows itself.
pub(crate) struct Partials(Vec<Option<Slot>>);

impl Partials {
    pub(crate) fn new<'a>(
        aggregates: &Aggregates,
        batch: &Batch,
        groups: impl Iterator<Item = &'a [u32]>,
    ) -> Self {
        let mut slots = Vec::new();
        for rows in groups {
            slots.extend(aggregates.inputs.iter().map(|input| {
                let mut slot = input.kind.has_partials().then(|| Slot::new(input.kind))?;
                slot.add_rows(
                    batch,
                    rows,
                    &|_| unreachable!("the kind has no use for positions"),
                    input,
                );
                Some(slot)
            }));
        }
        Self(slots)
    }

    /// Those of the group with this `number`, in a job with so many `inputs`.
    #[inline]
    pub(super) fn of(&self, number: usize, inputs: usize) -> &[Option<Slot>] {
        &self.0[number * inputs..][..inputs]
    }
}
