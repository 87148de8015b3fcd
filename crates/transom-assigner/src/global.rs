use transom_core::{GlobalWindow, Timestamp};
use transom_trigger::NeverTrigger;

use crate::{WindowAssigner, kind};

/// One window for all elements of a key. It never ends, so it fires only if the job is given a
/// trigger.
#[derive(Clone, Copy, Debug, Default)]
#[doc(alias = "GlobalWindows")]
pub struct Global;

impl<T> WindowAssigner<T> for Global {
    type Window = GlobalWindow;
    type Kind = kind::Separate;
    type DefaultTrigger = NeverTrigger;

    #[inline(always)]
    fn assign_windows(&self, _: &T, _: Timestamp, mut assign: impl FnMut(GlobalWindow)) {
        assign(GlobalWindow);
    }

    #[inline]
    fn is_only_window(&self, _: &GlobalWindow, _: Timestamp) -> bool {
        true
    }

    fn default_trigger(&self) -> NeverTrigger {
        NeverTrigger
    }

    fn describe(&self) -> String {
        "Global".to_owned()
    }
}
