use transom_core::ConfigError;

/// An error in building or running a job.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting of the job is wrong.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// An element carries a wrong setting, such as a gap of 0. The operator is unchanged: it has
    /// taken no element of the batch.
    #[error("element {index} of the batch is refused: {reason}")]
    Element {
        /// The element's position in the batch, or 0 for a single element.
        index: usize,
        /// What is wrong with it.
        reason: ConfigError,
    },
    /// The second stage of a [chain](crate::chain::Chain) refused a result of the first, and the
    /// chain's state is unspecified.
    #[error("the second stage of a chain refused a result of the first: {0}")]
    Chain(ConfigError),
    /// A key or a row could not be encoded, or the stored bytes do not belong to this job.
    #[error("the state could not be encoded and decoded with postcard")]
    Encoding(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// A [`TrySink`](crate::TrySink) failed. The operator has completed the call, and the
    /// [`Outbox`](crate::Outbox) holds what the sink did not take.
    #[error("the sink failed")]
    Sink(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// The operator cannot do what it was asked. It is unchanged.
    #[error("{0}")]
    Unsupported(&'static str),
    /// The state backend failed, and the operator's state is unspecified.
    #[error("the state backend failed")]
    Backend(#[source] Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    pub(crate) fn backend(error: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Backend(Box::new(error))
    }
}
