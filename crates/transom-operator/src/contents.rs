//! What a window keeps of its elements, and what it hands to the window function.

use std::collections::VecDeque;

use transom_core::{
    AccumulatorSize, AggregateFunction, MergeAggregate, OrderFree, Reduce, ReduceFunction,
    Timestamp, concatenate, default_description,
};
use transom_state::Access;

use crate::buffer_pool::{BufferPool, prefetch_buffer};
use crate::{Buffer, Evictor};

/// How windows `W` store their elements `T`.
pub trait Contents<T, W> {
    /// What one window stores.
    type State;
    /// The window function's input.
    type Result: ?Sized;
    /// Memory that closed windows leave for later windows to reuse.
    type Pool: Default;

    /// Whether [`combine`](Self::combine) may be called.
    const ORDER_FREE: bool = false;

    /// Whether [`rejoin`](Self::rejoin) may be called.
    const SPLITS: bool = Self::ORDER_FREE;

    /// Describes this part of the job and its settings. A snapshot restores only into a job with
    /// the same description. The default says only that the part is a custom one, so that its type
    /// can be renamed.
    fn describe(&self) -> String {
        default_description::<Self>()
    }

    /// The state of no elements.
    fn create(&self) -> Self::State;

    /// Adds an element.
    fn add(
        &self,
        state: &mut Self::State,
        element: &T,
        timestamp: Timestamp,
        pool: &mut Self::Pool,
    );

    /// Moves reusable memory from a `state` that is about to be dropped into the pool.
    #[inline(always)]
    fn recycle(_state: &mut Self::State, _pool: &mut Self::Pool) {}

    /// Prefetches the memory that `state` points to and that an element or a firing will need.
    #[inline(always)]
    fn prefetch(_state: &Self::State, _access: Access) {}

    /// See [`AggregateFunction::prefetch_accumulator`].
    #[inline(always)]
    fn prefetch_accumulator(_state: &Self::State, _depth: usize) {}

    /// Fires the window by calling `read` with its result. Returns whether any element is left.
    fn fire(&self, state: &mut Self::State, window: &W, read: impl FnOnce(&Self::Result)) -> bool;

    /// Calls `read` as [`fire`](Self::fire) would, and leaves `state` as it is.
    fn peek(&self, state: &Self::State, window: &W, read: impl FnOnce(&Self::Result));

    /// Fires a window that holds exactly `elements`. It is for windows whose elements an evictor
    /// keeps.
    fn fire_elements(&self, elements: &[T], window: &W, read: impl FnOnce(&Self::Result)) {
        let (mut state, mut pool) = (self.create(), Self::Pool::default());
        elements.iter().for_each(|element| self.add(&mut state, element, 0, &mut pool));
        self.fire(&mut state, window, read);
    }

    /// Merges a copy of `other` into `into`. Without `into`, returns the copy.
    fn combine(&self, _into: Option<Self::State>, _other: &Self::State) -> Self::State {
        unreachable!("only order-free contents are sliced")
    }

    /// Makes `earlier` what it would be if the elements of `later` had been added to it.
    fn rejoin(&self, earlier: &mut Self::State, later: Self::State) {
        *earlier = self.combine(Some(later), earlier);
    }

    /// See [`AggregateFunction::accumulator_size`].
    #[inline]
    fn accumulator_size(&self) -> AccumulatorSize {
        AccumulatorSize::Small
    }

    /// See [`AggregateFunction::swap_sets`].
    fn swap_sets(&self, _a: &mut Self::State, _b: &mut Self::State) {}

    /// See [`AggregateFunction::subtract_sets`].
    fn subtract_sets(&self, _from: &mut Self::State, _other: &Self::State) {}
}

/// Contents that can be merged when their windows merge.
pub trait MergingContents<T, W>: Contents<T, W> {
    /// Appends the elements of `later`.
    fn merge(&self, earlier: &mut Self::State, later: Self::State);
}

/// Windows keep an accumulator of the aggregate `A`.
#[derive(Clone, Copy, Debug)]
pub struct Aggregating<A>(pub(crate) A);

impl<T, W, A: AggregateFunction<T>> Contents<T, W> for Aggregating<A> {
    type State = A::Accumulator;
    type Result = A::Output;
    type Pool = ();

    const ORDER_FREE: bool = A::ORDER_FREE.is_some();

    #[inline]
    fn create(&self) -> A::Accumulator {
        self.0.create_accumulator()
    }

    #[inline(always)]
    fn add(&self, state: &mut A::Accumulator, element: &T, _: Timestamp, (): &mut ()) {
        self.0.add(state, element);
    }

    #[inline(always)]
    fn prefetch_accumulator(state: &A::Accumulator, depth: usize) {
        A::prefetch_accumulator(state, depth);
    }

    #[inline]
    fn fire(&self, state: &mut A::Accumulator, _: &W, read: impl FnOnce(&A::Output)) -> bool {
        read(&self.0.get_result(state));
        true
    }

    fn peek(&self, state: &A::Accumulator, _: &W, read: impl FnOnce(&A::Output)) {
        read(&self.0.get_result(state));
    }

    #[inline]
    fn combine(&self, into: Option<A::Accumulator>, other: &A::Accumulator) -> A::Accumulator {
        combine(&self.0, into, other)
    }

    #[inline]
    fn rejoin(&self, earlier: &mut A::Accumulator, later: A::Accumulator) {
        OrderFree::<A, T>::of().merge(&self.0, earlier, later);
    }

    #[inline]
    fn accumulator_size(&self) -> AccumulatorSize {
        self.0.accumulator_size()
    }

    fn swap_sets(&self, a: &mut A::Accumulator, b: &mut A::Accumulator) {
        self.0.swap_sets(a, b);
    }

    fn subtract_sets(&self, from: &mut A::Accumulator, other: &A::Accumulator) {
        self.0.subtract_sets(from, other);
    }

    fn describe(&self) -> String {
        self.0.describe()
    }
}

impl<T, W, A: MergeAggregate<T>> MergingContents<T, W> for Aggregating<A> {
    #[inline]
    fn merge(&self, earlier: &mut A::Accumulator, later: A::Accumulator) {
        self.0.merge(earlier, later);
    }
}

#[inline]
fn combine<T, A: AggregateFunction<T>>(
    aggregate: &A,
    into: Option<A::Accumulator>,
    other: &A::Accumulator,
) -> A::Accumulator {
    let promise = OrderFree::<A, T>::of();
    let other = promise.copy(other);
    let Some(mut into) = into else { return other };
    promise.merge(aggregate, &mut into, other);
    into
}

/// Windows keep one value, reduced by `F`.
#[derive(Clone, Copy, Debug)]
pub struct Reducing<F>(pub(crate) Reduce<F>);

impl<T: Clone, W, F: ReduceFunction<T>> Contents<T, W> for Reducing<F> {
    type State = Option<T>;
    type Result = T;
    type Pool = ();

    const ORDER_FREE: bool = F::ORDER_FREE;

    #[inline]
    fn create(&self) -> Option<T> {
        None
    }

    #[inline]
    fn add(&self, state: &mut Option<T>, element: &T, _: Timestamp, (): &mut ()) {
        self.0.add(state, element);
    }

    #[inline]
    fn fire(&self, state: &mut Option<T>, _: &W, read: impl FnOnce(&T)) -> bool {
        state.as_ref().map(read).is_some()
    }

    fn peek(&self, state: &Option<T>, _: &W, read: impl FnOnce(&T)) {
        if let Some(value) = state {
            read(value);
        }
    }

    #[inline]
    fn combine(&self, into: Option<Option<T>>, other: &Option<T>) -> Option<T> {
        combine(&self.0, into, other)
    }

    #[inline]
    fn accumulator_size(&self) -> AccumulatorSize {
        self.0.accumulator_size()
    }

    fn describe(&self) -> String {
        self.0.describe()
    }
}

impl<T: Clone, W, F: ReduceFunction<T>> MergingContents<T, W> for Reducing<F> {
    #[inline]
    fn merge(&self, earlier: &mut Option<T>, later: Option<T>) {
        self.0.merge(earlier, later);
    }
}

/// Windows keep all their elements.
#[derive(Clone, Copy, Debug)]
pub struct Buffering;

impl<T: Clone, W> Contents<T, W> for Buffering {
    type State = VecDeque<T>;
    type Result = [T];
    type Pool = BufferPool<T>;

    const SPLITS: bool = true;

    #[inline]
    fn create(&self) -> VecDeque<T> {
        VecDeque::new()
    }

    #[inline]
    fn add(&self, state: &mut VecDeque<T>, element: &T, _: Timestamp, pool: &mut BufferPool<T>) {
        pool.push(state, element.clone());
    }

    #[inline]
    fn recycle(state: &mut VecDeque<T>, pool: &mut BufferPool<T>) {
        pool.recycle(state);
    }

    #[inline(always)]
    fn prefetch(state: &VecDeque<T>, access: Access) {
        prefetch_buffer(state, access);
    }

    #[inline]
    fn fire(&self, state: &mut VecDeque<T>, _: &W, read: impl FnOnce(&[T])) -> bool {
        read(state.make_contiguous());
        true
    }

    fn peek(&self, state: &VecDeque<T>, _: &W, read: impl FnOnce(&[T])) {
        match state.as_slices() {
            (all, []) => read(all),
            (older, newer) => read(&[older, newer].concat()),
        }
    }

    #[inline]
    fn fire_elements(&self, elements: &[T], _: &W, read: impl FnOnce(&[T])) {
        read(elements);
    }

    fn rejoin(&self, earlier: &mut VecDeque<T>, later: VecDeque<T>) {
        concatenate(earlier, later);
    }

    fn describe(&self) -> String {
        "Buffering".to_owned()
    }
}

impl<T: Clone, W> MergingContents<T, W> for Buffering {
    fn merge(&self, earlier: &mut VecDeque<T>, later: VecDeque<T>) {
        concatenate(earlier, later);
    }
}

/// Windows keep their elements. At each firing the evictor `E` removes some, and `C` gets the rest.
#[derive(Clone, Copy, Debug)]
pub struct Evicting<E, C> {
    pub(crate) evictor: E,
    pub(crate) inner: C,
}

impl<T: Clone, W, E: Evictor<T, W>, C: Contents<T, W>> Contents<T, W> for Evicting<E, C> {
    type State = Buffer<T>;
    type Result = C::Result;
    type Pool = (BufferPool<T>, BufferPool<Timestamp>);

    const SPLITS: bool = true;

    #[inline]
    fn create(&self) -> Buffer<T> {
        Buffer::default()
    }

    #[inline]
    fn add(
        &self,
        buffer: &mut Buffer<T>,
        element: &T,
        timestamp: Timestamp,
        pool: &mut Self::Pool,
    ) {
        pool.0.push(&mut buffer.elements, element.clone());
        pool.1.push(&mut buffer.timestamps, timestamp);
    }

    #[inline]
    fn recycle(buffer: &mut Buffer<T>, pool: &mut Self::Pool) {
        pool.0.recycle(&mut buffer.elements);
        pool.1.recycle(&mut buffer.timestamps);
    }

    #[inline(always)]
    fn prefetch(buffer: &Buffer<T>, access: Access) {
        prefetch_buffer(&buffer.elements, access);
        prefetch_buffer(&buffer.timestamps, access);
    }

    fn fire(&self, buffer: &mut Buffer<T>, window: &W, read: impl FnOnce(&C::Result)) -> bool {
        self.evictor.evict_before(buffer, window);
        self.inner.fire_elements(buffer.contiguous(), window, read);
        self.evictor.evict_after(buffer, window);
        !buffer.elements().is_empty()
    }

    fn peek(&self, buffer: &Buffer<T>, window: &W, read: impl FnOnce(&C::Result)) {
        self.fire(&mut buffer.clone(), window, read);
    }

    fn rejoin(&self, earlier: &mut Buffer<T>, later: Buffer<T>) {
        earlier.append(later);
    }

    fn describe(&self) -> String {
        format!("{} after {}", self.inner.describe(), self.evictor.describe())
    }
}

impl<T: Clone, W, E: Evictor<T, W>, C: Contents<T, W>> MergingContents<T, W> for Evicting<E, C> {
    fn merge(&self, earlier: &mut Buffer<T>, later: Buffer<T>) {
        earlier.append(later);
    }
}
