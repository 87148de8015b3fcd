//! Turns clicks into visits: where each began and ended, and how many pages it saw.
//!
//!     cargo run --example clickstream_sessions

use std::time::Duration;

use transom::aggregate::{Count, Distinct, First, Last};
use transom::prelude::*;

const MINUTE: Timestamp = 60_000;

struct Click {
    user: String,
    page: &'static str,
    time: Timestamp,
}

fn main() -> Result<(), transom::Error> {
    // As they arrive. The click on /search is a little late, and joins two visits into one.
    let clicks = [
        ("user-1", "/", 0),
        ("user-2", "/blog", 2),
        ("user-1", "/cart", 32),
        ("user-1", "/search", 29),
        ("user-1", "/cart", 35),
        ("user-2", "/pricing", 90),
        ("user-1", "/checkout", 36),
    ]
    .map(|(user, page, minute)| Click { user: user.to_owned(), page, time: minute * MINUTE });

    let (time, page) = (|click: &Click| click.time, |click: &Click| click.page);
    let visits = Windows::session(Duration::from_mins(30))
        .all_or_nothing()
        .key_by_ref(|click: &Click| click.user.as_str())
        .aggregate((Count, Distinct.of(page), First::by(time, page), Last::by(time, page)))
        .build()?;

    let disorder = Disorder::bounded(Duration::from_mins(5))?;
    for emitted in clicks.into_iter().windowed(visits, time, disorder) {
        match emitted? {
            Emitted::Firing(Firing { key: user, window, value, .. }) => {
                let (clicks, pages, landing, exit) = value;
                let (landing, exit) = (landing.unwrap_or_default(), exit.unwrap_or_default());
                let minute = window.start / MINUTE;
                println!(
                    "{user} at minute {minute}: {clicks} clicks on {pages} pages, {landing} to {exit}"
                );
            }
            Emitted::Late(click, _) => println!("too late: {} on {}", click.user, click.page),
        }
    }
    Ok(())
}
