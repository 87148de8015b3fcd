use transom_core::{TimeDomain, Timestamp};
use transom_operator::parts::{ContentsState, KeyRow, Plan, TriggerState};
use transom_operator::{Error, Operator, WindowOperator};
use transom_state::Backend;

/// An operator whose open windows can be visited. Implement this for your wrapper around an
/// operator, and the harness can test the wrapper too.
#[diagnostic::on_unimplemented(
    message = "the open windows of this operator cannot be inspected",
    note = "if it is boxed, test the operator that `build` returns, before `boxed`",
    note = "if it is a wrapper of your own, implement `Inspect` for it"
)]
pub trait Inspect: Operator {
    /// What a window keeps of its elements.
    type Contents;
    /// What the trigger keeps for a window.
    type TriggerState;

    /// Calls `visit` with each open window, in any order.
    fn visit_windows(&mut self, visit: impl FnMut(WindowView<'_, Self>)) -> Result<(), Error>;
}

/// An open window.
pub struct WindowView<'a, O: Inspect + ?Sized> {
    /// The window's key.
    pub key: &'a O::Key,
    /// The window.
    pub window: &'a O::Window,
    /// The window's accumulator or elements, or `None` if it is empty.
    pub contents: Option<&'a O::Contents>,
    /// The trigger's state for the window.
    pub trigger_state: &'a O::TriggerState,
    /// The trigger's timers for the window: event time first, and each domain in time order.
    pub timers: Vec<(TimeDomain, Timestamp)>,
    /// When the window is cleaned up, in the assigner's time domain.
    pub cleanup_time: Option<Timestamp>,
}

impl<P: Plan, B: Backend<P::Key, KeyRow<P>>> Inspect for WindowOperator<P, B> {
    type Contents = ContentsState<P>;
    type TriggerState = TriggerState<P>;

    fn visit_windows(&mut self, mut visit: impl FnMut(WindowView<'_, Self>)) -> Result<(), Error> {
        self.inspect(|open| {
            visit(WindowView {
                key: open.key,
                window: open.window,
                contents: open.contents,
                trigger_state: open.trigger_state,
                timers: open.timers,
                cleanup_time: open.cleanup_time,
            });
        })
    }
}
