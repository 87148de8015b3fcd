/// What a trigger wants done with its window's contents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum TriggerResult {
    /// Do nothing.
    #[default]
    Continue,
    /// Emit the contents and keep them. Empty contents emit nothing.
    Fire,
    /// Drop the contents. The window's bounds, trigger state and timers stay.
    Purge,
    /// Emit the contents, then drop them.
    FireAndPurge,
}

impl TriggerResult {
    /// The result that fires and purges as the two flags say.
    #[inline]
    pub const fn new(fire: bool, purge: bool) -> Self {
        match (fire, purge) {
            (false, false) => Self::Continue,
            (true, false) => Self::Fire,
            (false, true) => Self::Purge,
            (true, true) => Self::FireAndPurge,
        }
    }

    /// [`Fire`](Self::Fire) if `condition` holds, and [`Continue`](Self::Continue) if not.
    #[inline]
    pub const fn fire_if(condition: bool) -> Self {
        Self::new(condition, false)
    }

    /// The result that fires if either result fires, and purges if either purges.
    #[inline]
    pub const fn or(self, other: Self) -> Self {
        Self::new(self.is_fire() || other.is_fire(), self.is_purge() || other.is_purge())
    }

    /// Whether the contents are emitted.
    #[inline]
    #[doc(alias = "isFire")]
    pub const fn is_fire(self) -> bool {
        matches!(self, Self::Fire | Self::FireAndPurge)
    }

    /// Whether the contents are dropped.
    #[inline]
    #[doc(alias = "isPurge")]
    pub const fn is_purge(self) -> bool {
        matches!(self, Self::Purge | Self::FireAndPurge)
    }
}
