//! Which worker has a key. Each worker has a range of key groups, the same as in snapshots.

use std::any::Any;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Serialize;
use transom_checkpoint::KeyGroups;
use transom_operator::Operator;

use crate::RunError;

/// Every job's keys are divided into these groups.
pub(crate) const KEY_GROUPS: KeyGroups = KeyGroups::DEFAULT;

/// The worker, among `workers`, of the key that postcard encodes as `key`.
#[inline]
pub(crate) fn worker_of(key: &[u8], workers: usize) -> usize {
    KEY_GROUPS.worker_of(KEY_GROUPS.group_of(key), workers)
}

/// Appends the bytes by which `element` is routed. They come from the operator's own key, so that
/// no key is split between workers. `fallback` serves only an operator that does not tell its keys.
pub(crate) fn append_key<O, K>(
    operator: &O,
    fallback: impl FnOnce() -> K,
    element: &O::Element,
    out: &mut Vec<u8>,
) -> Result<(), RunError>
where
    O: Operator<Key: Hash + 'static>,
    K: Serialize + 'static,
{
    let encoded = match operator.key_of(element) {
        None => postcard::to_io(&fallback(), out),
        // Only `K` is known to have an encoding. A key of another type goes by its hash.
        Some(key) => match (&key as &dyn Any).downcast_ref::<K>() {
            Some(key) => postcard::to_io(key, out),
            None => {
                let mut hasher = DefaultHasher::new();
                key.hash(&mut hasher);
                postcard::to_io(&hasher.finish(), out)
            }
        },
    };
    encoded.map(drop).map_err(|_| RunError::Encoding)
}
