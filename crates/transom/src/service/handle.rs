use tokio::sync::{mpsc, oneshot};

use super::ServiceError;
use crate::Firing;
use crate::adapter::OwnedOutput;

/// A call that waits for its turn with the operator `O`.
pub(super) type Request<O> = Box<dyn FnOnce(&mut O) + Send>;

/// Lets other tasks read the operator of a running [`Service`](super::Service).
///
/// A call runs on the service's task, between two elements. It waits while the service has yet to
/// start, or waits for its sink or for a checkpoint.
#[derive(Debug)]
pub struct Handle<O>(pub(super) mpsc::Sender<Request<O>>);

impl<O> Clone for Handle<O> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<O> Handle<O> {
    /// What `read` returns for the operator, such as its counters or its number of keys. `read` must
    /// not push elements or move time, because the offsets and the sink would not follow.
    pub async fn read<R: Send + 'static>(
        &self,
        read: impl FnOnce(&mut O) -> R + Send + 'static,
    ) -> Result<R, ServiceError> {
        let (reply, answer) = oneshot::channel();
        // The caller may have stopped waiting, and then the answer goes nowhere.
        let request = Box::new(move |operator: &mut O| drop(reply.send(read(operator))));
        self.0.send(request).await.map_err(|_| ServiceError::Stopped)?;
        answer.await.map_err(|_| ServiceError::Stopped)
    }

    /// What each open window of `key` would emit now. See [`lookup`](crate::Operator::lookup).
    pub async fn lookup<K, W, V>(&self, key: K) -> Result<Vec<Firing<K, W, V>>, ServiceError>
    where
        O: OwnedOutput<Key = K, Window = W, Output: ToOwned<Owned = V>>,
        K: Clone + Send + 'static,
        W: Clone + Send + 'static,
        V: Send + 'static,
    {
        let look_up = move |operator: &mut O| {
            let mut firings = Vec::new();
            let mut out = |firing: Firing<&K, &W, &O::Output>| firings.push(firing.cloned());
            operator.lookup(&key, &mut out).map(|()| firings)
        };
        Ok(self.read(look_up).await??)
    }
}
