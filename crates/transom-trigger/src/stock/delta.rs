use transom_core::{Timestamp, Window};

use crate::{Trigger, TriggerContext, TriggerResult};

/// Fires when an element is further than a threshold from a reference, and makes it the new
/// reference. A window's first element is its first reference.
///
/// It cannot merge, because there is no way to choose between two windows' references.
#[derive(Clone, Copy, Debug)]
pub struct DeltaTrigger<F> {
    threshold: f64,
    delta: F,
}

impl<F> DeltaTrigger<F> {
    /// Fires when `delta(reference, element) > threshold`.
    #[doc(alias = "of")]
    pub fn new<T>(threshold: f64, delta: F) -> Self
    where
        F: Fn(&T, &T) -> f64,
    {
        Self { threshold, delta }
    }
}

impl<T: Clone, W: Window, F: Fn(&T, &T) -> f64> Trigger<T, W> for DeltaTrigger<F> {
    /// The reference.
    type State = Option<T>;

    #[inline]
    fn on_element(
        &self,
        element: &T,
        _: Timestamp,
        _: &W,
        ctx: &mut TriggerContext<'_, Option<T>>,
    ) -> TriggerResult {
        let reference = ctx.partitioned_state();
        let far = reference.as_ref().is_some_and(|old| (self.delta)(old, element) > self.threshold);
        if far || reference.is_none() {
            *reference = Some(element.clone());
        }
        TriggerResult::fire_if(far)
    }

    #[inline]
    fn is_empty_state(&self, state: &Option<T>) -> bool {
        state.is_none()
    }

    fn describe(&self) -> String {
        format!("DeltaTrigger({})", self.threshold)
    }
}
