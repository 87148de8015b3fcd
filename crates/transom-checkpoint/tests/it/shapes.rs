//! State is restored only into types of the shape that it was stored in.
#![expect(dead_code, reason = "most of these types are only traced")]

use std::collections::{BTreeMap, HashMap};
use std::marker::PhantomData;
use std::net::IpAddr;
use std::num::NonZeroU32;
use std::ops::Range;
use std::time::Duration;

use serde::de::{DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use transom_aggregate::{DistinctSketch, Moments, QuantileSketch, Sum};
use transom_checkpoint::{Durable, SnapshotError, Snapshots};
use transom_core::{AggregateFunction, TimeWindow};
use transom_operator::durable::Shape;
use transom_operator::{Collected, Emitter, Operator, WindowContext, WindowFunction, Windows};
use transom_trigger::DeltaTrigger;

macro_rules! stored {
    ($($item:item)+) => {
        $(#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)] $item)+
    };
}

stored! {
    struct Stats { count: u32, sum: u32 }
    struct Renamed { count: u32, sum: u32 }
    struct Swapped { sum: u32, count: u32 }
    struct Widened { count: u32, sum: i64 }
    struct Longer { count: u32, sum: u32, max: Option<u32> }
    struct Holder<T> { inner: T }
}

const SWAPPED: &str = "was (count, sum) and is now (sum, count)";

/// An aggregate whose accumulator is `A`.
#[derive(Default)]
struct Keeps<A>(PhantomData<A>);

impl<A: Default + Clone> AggregateFunction<u8> for Keeps<A> {
    type Accumulator = A;
    type Output = A;

    fn create_accumulator(&self) -> A {
        A::default()
    }

    fn add(&self, _: &mut A, _: &u8) {}

    fn get_result(&self, accumulator: &A) -> A {
        accumulator.clone()
    }
}

/// Why a snapshot of `old` is not restored into `new`.
fn refusal(mut old: impl Durable, new: impl Durable) -> String {
    let bytes = Snapshots::default().to_vec(&mut old).unwrap();
    let error = Snapshots::default().restore(new, [&bytes[..]]).err().expect("it is refused");
    let (SnapshotError::OtherJob(differences) | SnapshotError::OtherShape { differences, .. }) =
        error
    else {
        panic!("{error}");
    };
    Vec::from_iter(differences.iter().map(ToString::to_string)).join("; ")
}

#[test]
fn a_changed_accumulator_is_refused_and_a_renamed_one_is_not() {
    macro_rules! job {
        ($accumulator:ty) => {
            Windows::sliding(10, 5).aggregate(Keeps::<$accumulator>::default()).build().unwrap()
        };
    }
    let mut old = job!(Stats);
    old.push(0, 0, &mut Collected::default()).unwrap();
    let bytes = Snapshots::default().to_vec(&mut old).unwrap();
    let renamed = Snapshots::default().restore(job!(Renamed), [&bytes[..]]).unwrap();
    assert_eq!(renamed.counters().open_windows, 2);
    let vouching = Snapshots::default().allow_change_of("accumulator");
    vouching.restore(job!(Swapped), [&bytes[..]]).unwrap();

    assert_eq!(
        refusal(old, job!(Swapped)),
        format!("the order of fields of accumulator {SWAPPED}")
    );
    assert_eq!(refusal(job!(Stats), job!(Widened)), "accumulator.sum was u32 and is now i64");
    assert_eq!(
        refusal(job!(Stats), job!(Longer)),
        "accumulator.max was absent and is now an option"
    );
    assert_eq!(
        refusal(job!(Longer), job!(Stats)),
        "accumulator.max was an option and is now absent"
    );
}

#[test]
fn every_part_of_the_state_is_checked() {
    struct Remembers<W, K>(PhantomData<(W, K)>);
    impl<W: Default, K: Default + PartialEq> WindowFunction<(), TimeWindow, Option<u8>>
        for Remembers<W, K>
    {
        type Output = ();
        type WindowState = W;
        type KeyState = K;

        fn process(
            &mut self,
            _: &Option<u8>,
            _: &mut WindowContext<'_, (), TimeWindow, W, K>,
            _: &mut impl Emitter<TimeWindow, ()>,
        ) {
        }
    }
    macro_rules! check {
        ($place:literal, |$T:ident| $job:expr) => {
            let old = {
                type $T = Stats;
                $job.build().unwrap()
            };
            let new = {
                type $T = Widened;
                $job.build().unwrap()
            };
            assert_eq!(refusal(old, new), concat!($place, ".sum was u32 and is now i64"));
        };
    }
    let windows = || Windows::tumbling(10);
    let least = || windows().aggregate::<u8, _>(transom_aggregate::Min);
    check!("key", |T| windows().key_by(|_: &u8| T::default()).aggregate(Sum));
    check!("accumulator[]", |T| windows().buffer::<T>());
    check!("window state", |T| least().process(Remembers::<T, ()>(PhantomData)));
    check!("key state", |T| least().process(Remembers::<(), T>(PhantomData)));
    check!("trigger state", |T| {
        let trigger = DeltaTrigger::new(1.0, |_: &T, _: &T| 0.0);
        windows().trigger(trigger).aggregate::<T, _>(transom_aggregate::Count)
    });
    check!("waiting element", |T| {
        Windows::session(5).max_length(9).aggregate::<T, _>(transom_aggregate::Count)
    });
}

#[test]
fn a_custom_part_may_be_renamed_but_is_no_stock_part() {
    fn add(a: u8, b: &u8) -> u8 {
        a + b
    }
    fn plus(a: u8, b: &u8) -> u8 {
        a + b
    }
    let mut old = Windows::tumbling(10).reduce(add).build().unwrap();
    let bytes = Snapshots::default().to_vec(&mut old).unwrap();
    let renamed = Windows::tumbling(10).reduce(plus).build().unwrap();
    Snapshots::default().restore(renamed, [&bytes[..]]).unwrap();

    let custom = Windows::tumbling(10).aggregate(Keeps::<i128>::default()).build().unwrap();
    let stock = Windows::tumbling(10).aggregate::<u8, _>(Sum).build().unwrap();
    assert_eq!(refusal(stock, custom), "aggregate was Sum and is now <custom Keeps>");
}

#[test]
fn version_1_is_checked_by_the_names_of_its_types() {
    let job = Windows::tumbling(10).key_by(|it: &i64| *it as u16).aggregate(Sum);
    let job = job.apply(|_, _, _| ()).build().unwrap();
    let stored = std::fs::File::open("tests/format-1/0.snapshot").unwrap();
    let error = Snapshots::default().restore(job, [stored]).unwrap_err().to_string();
    assert!(error.ends_with("another job: key was u8 and is now u16"), "{error}");
}

/// The mismatches between two types, as a restore words them.
fn change<Old: DeserializeOwned, New: DeserializeOwned>() -> String {
    let mismatches = Shape::of::<New>().mismatches(&Shape::of::<Old>(), "it");
    let words = mismatches
        .iter()
        .map(|it| format!("{} was {} and is now {}", it.place, it.stored, it.current));
    Vec::from_iter(words).join("; ")
}

/// Checks that a change to `T` is found at `place` within a type, and that a renaming is none.
macro_rules! finds {
    ($place:literal, $T:ident in $type:ty) => {{
        type Around<$T> = $type;
        assert_eq!(change::<Around<Stats>, Around<Renamed>>(), "");
        let widened = concat!($place, ".sum was u32 and is now i64");
        assert_eq!(change::<Around<Stats>, Around<Widened>>(), widened);
        let swapped = format!("the order of fields of {} {SWAPPED}", $place);
        assert_eq!(change::<Around<Stats>, Around<Swapped>>(), swapped);
    }};
}

#[test]
fn changes_are_found_at_any_depth() {
    finds!("it.inner.inner", T in Holder<Holder<T>>);
    finds!("it[]", T in Option<Vec<Box<T>>>);
    finds!("it.keys[]", T in HashMap<T, u8>);
    finds!("it.values[]", T in BTreeMap<String, T>);
    finds!("it::Err", T in Result<u8, T>);
    finds!("it.1.inner", T in (Holder<u8>, Holder<T>));
    finds!("it.4", T in (Duration, IpAddr, Range<u8>, [char; 3], T));
    finds!("it.3", T in (DistinctSketch, QuantileSketch, Moments, T));
    assert_eq!(change::<u8, Option<u8>>(), "it was u8 and is now an option");
    assert_eq!(
        change::<[u8; 2], [u8; 3]>(),
        "it was a tuple or array of 2 and is now a tuple or array of 3"
    );
}

#[test]
fn recursive_types_are_traced_to_the_end() {
    #[derive(Deserialize)]
    enum Tree<T> {
        Pair(NonZeroU32, Box<Self>, Box<Self>),
        Many { children: Vec<Self> },
        Leaf(T),
    }
    #[derive(Deserialize)]
    struct List<T>(Option<Box<Self>>, T);
    #[derive(Deserialize)]
    enum Chain<T> {
        Link(Box<Self>, T),
        End,
    }
    finds!("it::Leaf", T in Box<Tree<T>>);
    finds!("it.1", T in (Tree<u8>, T));
    finds!("it.1", T in List<T>);
    finds!("it::Link.1", T in Chain<T>);
}

#[test]
fn an_enum_may_only_gain_variants_at_its_end() {
    stored! {
        enum Old { #[default] A, B(u8) }
        enum Appended { #[default] A, B(u8), C }
        enum Inserted { #[default] A, C, B(u8) }
        enum Changed { #[default] A, B(i8) }
    }
    assert_eq!(change::<Old, Appended>(), "");
    assert_eq!(
        change::<Appended, Old>(),
        "the list of variants of it was (A, B, C) and is now (A, B)"
    );
    assert_eq!(
        change::<Old, Inserted>(),
        "the list of variants of it was (A, B) and is now (A, C, B)"
    );
    assert_eq!(change::<Old, Changed>(), "it::B was u8 and is now i8");
}

#[test]
fn a_field_or_variant_is_renamed_with_an_alias() {
    stored! {
        struct Unmarked { n: u32, sum: u32 }
        struct Aliased<T> { #[serde(alias = "count")] n: u32, sum: T }
        enum Old { #[default] A, B(u8) }
        enum New<T> { #[default] #[serde(alias = "A")] Z, B(T) }
        struct Wrapped(Stats);
    }
    let unmarked = "it.count was u32 and is now absent; it.n was absent and is now u32";
    assert_eq!(change::<Stats, Unmarked>(), unmarked);
    assert_eq!(change::<Stats, Aliased<u32>>(), "");
    assert_eq!(change::<Aliased<u32>, Unmarked>(), "");
    assert_eq!(change::<Stats, Aliased<i64>>(), "it.sum was u32 and is now i64");
    assert_eq!(change::<Old, New<u8>>(), "");
    assert_eq!(change::<Old, New<i8>>(), "it::B was u8 and is now i8");
    assert_eq!(change::<Stats, Wrapped>(), "");
}

/// Declares a type that is stored as `$raw`, and is valid only if `$is_valid`.
macro_rules! validated {
    ($name:ident, |$value:ident: $raw:ty| $is_valid:expr) => {
        #[derive(PartialEq, Eq, Hash)]
        struct $name;

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let $value = <$raw>::deserialize(from)?;
                if $is_valid { Ok(Self) } else { Err(serde::de::Error::custom("invalid")) }
            }
        }
    };
}

#[test]
fn validation_hides_nothing() {
    validated!(Even, |number: u8| number % 2 == 0);
    validated!(Email, |text: String| text.contains('@'));
    validated!(Id, |bytes: &[u8]| bytes.len() == 16);
    validated!(Ordered, |stats: Stats| stats.count < stats.sum);
    validated!(Secret, |text: String| text == "no example is this");
    #[derive(Deserialize)]
    struct Guarded<T> {
        secret: Secret,
        rest: T,
    }
    finds!("it.5", T in (NonZeroU32, Even, Email, Id, Ordered, T));
    finds!("it.rest", T in Guarded<T>);
    finds!("it.values[]", T in HashMap<Secret, T>);
    assert_eq!(change::<Ordered, Widened>(), "it.sum was u32 and is now i64");
    assert_eq!(change::<(Secret, Stats), (String, Stats)>(), "");
}

#[test]
fn a_conversion_that_panics_on_an_example_does_no_harm() {
    validated!(NotEmpty, |list: Vec<u8>| list[0] > 0);
    finds!("it.0", T in (T, NotEmpty, u8));
}

#[test]
fn a_hand_written_visitor_is_traced() {
    struct ByHand<T>(PhantomData<T>);
    impl<'de, T: Deserialize<'de>> Visitor<'de> for ByHand<T> {
        type Value = Self;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("two fields in sequence")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut fields: A) -> Result<Self, A::Error> {
            fields.next_element::<u8>()?;
            fields.next_element::<T>().map(|_| self)
        }
    }
    impl<'de, T: Deserialize<'de>> Deserialize<'de> for ByHand<T> {
        fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
            from.deserialize_struct("ByHand", &["first", "second"], Self(PhantomData))
        }
    }
    finds!("it.second", T in ByHand<T>);
}
