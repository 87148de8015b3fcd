//! A tuple of aggregates is an aggregate. It merges, and is order-free, if all its members are.

use crate::{AggregateFunction, MergeAggregate, OrderFree};

/// The promise of one member of a tuple whose members have all made it.
#[inline]
fn promise<A: AggregateFunction<T>, T>() -> OrderFree<A, T> {
    A::ORDER_FREE.expect("a tuple is order-free only if each member is")
}

macro_rules! aggregate_tuple {
    ($($A:ident $i:tt),+) => {
        impl<T, $($A: AggregateFunction<T>),+> AggregateFunction<T> for ($($A,)+) {
            type Accumulator = ($($A::Accumulator,)+);
            type Output = ($($A::Output,)+);

            const ORDER_FREE: Option<OrderFree<Self, T>> = if $($A::ORDER_FREE.is_some())&&+ {
                Some(OrderFree {
                    copy: |all| ($(promise::<$A, T>().copy(&all.$i),)+),
                    merge: |this, into, other| {
                        $(promise::<$A, T>().merge(&this.$i, &mut into.$i, other.$i);)+
                    },
                })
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
