//! A trigger of your own: report a card's spending at once when it passes a limit, and again when
//! its session ends. It can merge, so it works on sessions.
//!
//!     cargo run --example custom_trigger

use transom::aggregate::Sum;
use transom::prelude::*;
use transom::trigger::{
    AtWatermark, MergingTrigger, OnMergeContext, Trigger, TriggerContext, TriggerResult,
};

struct Payment {
    card: u32,
    cents: u64,
}

/// Fires once, when the window's payments first add up to the limit.
struct OverLimit(u64);

#[derive(Default)]
struct Spending {
    cents: u64,
    reported: bool,
}

impl<W: Window> Trigger<Payment, W> for OverLimit {
    type State = Spending;

    fn on_element(
        &self,
        payment: &Payment,
        _: Timestamp,
        _: &W,
        ctx: &mut TriggerContext<'_, Spending>,
    ) -> TriggerResult {
        let spending = ctx.partitioned_state();
        spending.cents += payment.cents;
        if spending.cents < self.0 || spending.reported {
            return TriggerResult::Continue;
        }
        spending.reported = true;
        ctx.metric_group().increment("alerts");
        TriggerResult::Fire
    }
}

impl<W: Window> MergingTrigger<Payment, W> for OverLimit {
    fn on_merge(&self, _: &W, ctx: &mut OnMergeContext<'_, Spending>) {
        ctx.merge_partitioned_state(|all, part| {
            all.cents += part.cents;
            all.reported |= part.reported;
        });
    }
}

fn main() -> Result<(), transom::Error> {
    let mut spending = Windows::session(60_000)
        .key_by(|payment: &Payment| payment.card)
        .trigger(AtWatermark::new().early(OverLimit(50_000)))
        .aggregate(Sum.of(|payment: &Payment| payment.cents))
        .build()?;

    let mut print = |firing: Firing<&u32, &TimeWindow, &Result<u64, _>>| {
        let Firing { key: card, window, value, timing, .. } = firing;
        println!("{timing:>7}: card {card} spent {value:?} cents in {window}");
    };
    // Neither of card 7's two sessions is over the limit until the third payment joins them.
    for (card, cents, time) in [(7, 30_000, 0), (7, 25_000, 100_000), (8, 900, 5), (7, 100, 50_000)]
    {
        spending.push(Payment { card, cents }, time, &mut print)?;
    }
    spending.finish(&mut print)?;
    println!("alerts: {}", spending.metric_group().counter("alerts"));
    Ok(())
}
