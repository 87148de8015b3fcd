use transom_core::ConfigError;
use transom_operator::parts::{KeyRow, Plan};
use transom_operator::{Job, WindowOperator};
use transom_state::Backend;

/// Any [`Job`], for code that does not want to spell out its type parameters.
#[diagnostic::on_unimplemented(
    message = "this is not a job that has yet to be built",
    label = "wants a job with its function, but without `.build()`",
    note = "end it at `aggregate`, `reduce` or `process`: the harness builds it, in several ways"
)]
pub trait AnyJob: Plan {
    /// [`Job::build_with`].
    fn build_with<B>(self, backend: B) -> Result<WindowOperator<Self, B>, ConfigError>
    where
        B: Backend<Self::Key, KeyRow<Self>>;

    /// [`Job::without_slicing`].
    #[must_use]
    fn without_slicing(self) -> Self;
}

impl<T, A, Tr, S, C, F, O> AnyJob for Job<T, A, Tr, S, C, F, O>
where
    Self: Plan,
{
    fn build_with<B>(self, backend: B) -> Result<WindowOperator<Self, B>, ConfigError>
    where
        B: Backend<Self::Key, KeyRow<Self>>,
    {
        Job::build_with(self, backend)
    }

    fn without_slicing(self) -> Self {
        Job::without_slicing(self)
    }
}
