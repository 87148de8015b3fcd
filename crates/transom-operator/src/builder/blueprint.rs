use transom_core::ConfigError;

use crate::engine::Parts;

/// A [`Job`](crate::Job) taken apart, for code that runs it by other means, as a test model does.
#[non_exhaustive]
#[expect(missing_docs, reason = "each field is the job's part of that name")]
pub struct Blueprint<P: Parts> {
    pub key: P::KeySelector,
    pub assigner: P::Assigner,
    pub trigger: P::Trigger,
    pub contents: P::Contents,
    pub function: P::Function,
    /// The allowed lateness. It is 0 in processing time.
    pub lateness: i64,
}

impl<P: Parts> Blueprint<P> {
    /// The parts of `job`, unless one of its settings is wrong.
    pub fn of(job: P) -> Result<Self, ConfigError> {
        let (key, assigner, rules) = job.assemble()?;
        let (trigger, contents, function) = (rules.trigger, rules.contents, rules.function);
        Ok(Self { key, assigner, trigger, contents, function, lateness: rules.lateness })
    }
}
