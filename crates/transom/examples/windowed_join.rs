//! Matches orders with the payments made in the same burst of activity, and reports orders that
//! stay unpaid. Each input has its own watermark.
//!
//!     cargo run --example windowed_join

use transom::join::{Side, Sides, TwoInputs};
use transom::prelude::*;

#[derive(Clone)]
struct Order {
    id: u32,
    cents: u64,
}

#[derive(Clone)]
struct Payment {
    order: u32,
    cents: u64,
}

fn verdict(Sides { left: orders, right: payments }: &Sides<Order, Payment>) -> String {
    let due: u64 = orders.iter().map(|order| order.cents).sum();
    match payments.iter().map(|payment| payment.cents).sum::<u64>() {
        _ if orders.is_empty() => "a payment without an order".to_owned(),
        paid if paid < due => format!("{} cents are missing", due - paid),
        _ => format!("paid in {} part(s)", payments.len()),
    }
}

fn main() -> Result<(), transom::Error> {
    let reconciled = Windows::session(600_000)
        .key_by_each(|order: &Order| order.id, |payment: &Payment| payment.order)
        .co_group()
        .apply(|_, _, sides| verdict(sides))
        .build()?;
    let mut inputs = TwoInputs::new(reconciled);
    let mut print = |firing: Firing<&u32, &TimeWindow, &String>| {
        println!("order {}: {}", firing.key, firing.value);
    };

    for (id, cents, time) in [(1, 2500, 1000), (2, 900, 2000), (3, 4000, 3000)] {
        inputs.push_left(Order { id, cents }, time, &mut print)?;
    }
    // The orders are far ahead, but nothing closes until the payments have caught up.
    inputs.advance_watermark(Side::Left(9_000_000), &mut print)?;
    for (order, cents, time) in
        [(1, 2500, 9000), (3, 1000, 20_000), (3, 3000, 500_000), (4, 50, 30_000)]
    {
        inputs.push_right(Payment { order, cents }, time, &mut print)?;
    }
    inputs.advance_watermark(Side::Right(2_000_000), &mut print)
}
