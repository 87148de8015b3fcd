use transom_core::Timestamp;
use transom_operator::{Error, Operator, SinkFor};

/// One call to an operator. A *script* is a list of steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step<T> {
    /// Pushes an element with its timestamp.
    Element(T, Timestamp),
    /// Advances the watermark.
    Watermark(Timestamp),
    /// Advances the clock.
    Clock(Timestamp),
    /// Ends the input.
    Finish,
}

impl<T> Step<T> {
    /// Applies this step to `operator`.
    pub fn apply<O>(&self, operator: &mut O, out: &mut impl SinkFor<O>) -> Result<(), Error>
    where
        O: Operator<Element = T>,
    {
        match *self {
            Self::Element(ref element, timestamp) => operator.push_ref(element, timestamp, out),
            Self::Watermark(time) => operator.advance_watermark(time, out),
            Self::Clock(time) => operator.advance_clock(time, out),
            Self::Finish => operator.finish(out),
        }
    }
}
