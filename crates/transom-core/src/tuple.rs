//! A tuple of aggregates is an aggregate. It merges, and is order-free, if all its members are.

use crate::{AccumulatorSize, AggregateFunction, MergeAggregate, OrderFree};

macro_rules! aggregate_tuple {
    ($($A:ident $i:tt),+) => {
        impl<T, $($A: AggregateFunction<T>),+> AggregateFunction<T> for ($($A,)+) {
            type Accumulator = ($($A::Accumulator,)+);
            type Output = ($($A::Output,)+);

            const ORDER_FREE: Option<OrderFree<Self, T>> = if $($A::ORDER_FREE.is_some())&&+ {
                Some(OrderFree::<Self, T>::new(
                    |all| ($(OrderFree::<$A, T>::of().copy(&all.$i),)+),
                    |this, into, other| {
                        $(OrderFree::<$A, T>::of().merge(&this.$i, &mut into.$i, other.$i);)+
                    },
                ))
            } else {
                None
            };

            #[inline]
            fn create_accumulator(&self) -> Self::Accumulator {
                ($(self.$i.create_accumulator(),)+)
            }

            #[inline]
            fn add(&self, all: &mut Self::Accumulator, element: &T) {
                $(self.$i.add(&mut all.$i, element);)+
            }

            #[inline]
            fn get_result(&self, all: &Self::Accumulator) -> Self::Output {
                ($(self.$i.get_result(&all.$i),)+)
            }

            #[inline]
            fn accumulator_size(&self) -> AccumulatorSize {
                AccumulatorSize::Small$(.max(self.$i.accumulator_size()))+
            }

            fn swap_sets(&self, a: &mut Self::Accumulator, b: &mut Self::Accumulator) {
                $(self.$i.swap_sets(&mut a.$i, &mut b.$i);)+
            }

            fn subtract_sets(&self, from: &mut Self::Accumulator, other: &Self::Accumulator) {
                $(self.$i.subtract_sets(&mut from.$i, &other.$i);)+
            }

            #[inline(always)]
            fn prefetch_accumulator(all: &Self::Accumulator, depth: usize) {
                $($A::prefetch_accumulator(&all.$i, depth);)+
            }

            fn describe(&self) -> String {
                format!("({})", [$(self.$i.describe()),+].join(", "))
            }
        }

        impl<T, $($A: MergeAggregate<T>),+> MergeAggregate<T> for ($($A,)+) {
            #[inline]
            fn merge(&self, earlier: &mut Self::Accumulator, later: Self::Accumulator) {
                $(self.$i.merge(&mut earlier.$i, later.$i);)+
            }
        }
    };
}

aggregate_tuple!(A 0);
aggregate_tuple!(A 0, B 1);
aggregate_tuple!(A 0, B 1, C 2);
aggregate_tuple!(A 0, B 1, C 2, D 3);
aggregate_tuple!(A 0, B 1, C 2, D 3, E 4);
aggregate_tuple!(A 0, B 1, C 2, D 3, E 4, F 5);
aggregate_tuple!(A 0, B 1, C 2, D 3, E 4, F 5, G 6);
aggregate_tuple!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7);
