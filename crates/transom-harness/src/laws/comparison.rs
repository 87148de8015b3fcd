use std::fmt::Debug;

/// Decides whether two results count as the same: [`Equal`], or a closure `|a, b| bool`.
pub trait Comparison<V> {
    /// Whether `a` and `b` count as the same.
    fn same(&self, a: &V, b: &V) -> bool;
}

/// Compares with `==`, except that a NaN is the same as a NaN.
#[derive(Clone, Copy, Debug, Default)]
pub struct Equal;

impl<V: PartialEq + Debug> Comparison<V> for Equal {
    fn same(&self, a: &V, b: &V) -> bool {
        let holds_nan = |value: &V| value.ne(value);
        a == b || holds_nan(a) && holds_nan(b) && format!("{a:?}") == format!("{b:?}")
    }
}

impl<V, F: Fn(&V, &V) -> bool> Comparison<V> for F {
    fn same(&self, a: &V, b: &V) -> bool {
        self(a, b)
    }
}

/// Compares floats, or optional floats, within `tolerance`. The tolerance is relative to the larger
/// magnitude, and absolute if both are below 1.
pub fn close_to<V: Copy + Into<Option<f64>>>(tolerance: f64) -> impl Fn(&V, &V) -> bool + Copy {
    move |&a, &b| match (a.into(), b.into()) {
        (Some(a), Some(b)) if a.is_finite() && b.is_finite() => {
            (a - b).abs() <= tolerance * a.abs().max(b.abs()).max(1.0)
        }
        (a, b) => Equal.same(&a, &b),
    }
}
