use std::ops::AddAssign;

/// What an operator has done, and what it holds now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Counters {
    /// Elements pushed.
    pub elements: u64,
    /// Elements that no window took because they came too late. The sink gets each of them.
    #[doc(alias = "numLateRecordsDropped")]
    pub late: u64,
    /// Elements that came too late for some of their windows, but not for all.
    pub partly_late: u64,
    /// Elements that were not late but belong to no window, as between hopping windows.
    pub between_windows: u64,
    /// How often a window with contents has fired.
    pub firings: u64,
    /// How often two open windows have merged. A session that only grows does not count.
    pub merges: u64,
    /// Windows that were cleaned up with elements that no firing had seen. For a process function,
    /// timers that were dropped at the end of input.
    pub unfired: u64,
    /// Windows that are open now.
    pub open_windows: u64,
    /// Timers that triggers have set and that have yet to run. Cleanup timers are not counted.
    pub timers: u64,
    /// Whether `open_windows`, `timers` and `merges` are only estimates. They are once the disk
    /// backend has written windows without reading them, because it may hold one in several pieces.
    /// A restore keeps this on any backend, because it cannot count the merges anew.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub are_estimates: bool,
}

/// Adds up the counters of operators that share the keys of a job.
impl AddAssign for Counters {
    fn add_assign(&mut self, other: Self) {
        macro_rules! add {
            ($($field:ident),+) => {
                *self = Self {
                    $($field: self.$field.saturating_add(other.$field),)+
                    are_estimates: self.are_estimates || other.are_estimates,
                }
            };
        }
        add!(
            elements,
            late,
            partly_late,
            between_windows,
            firings,
            merges,
            unfired,
            open_windows,
            timers
        );
    }
}
