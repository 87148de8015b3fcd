//! Writes `samples/access.csv`: two days of made-up visits to a small web site.
//!
//!     cargo run --package transom-cli --example sample > samples/access.csv

use fastrand::Rng;
use jiff::Timestamp;

/// 2026-03-02T00:00:00Z.
const START: i64 = 1_772_409_600;
/// The address blocks that RFC 5737 reserves for documentation.
const NETWORKS: [&str; 3] = ["192.0.2", "198.51.100", "203.0.113"];
/// Pages and their sizes, the most visited first.
const PAGES: [(&str, u32); 10] = [
    ("/", 14_200),
    ("/docs/", 22_900),
    ("/docs/install", 18_400),
    ("/blog/", 31_000),
    ("/pricing", 12_700),
    ("/docs/windows", 46_300),
    ("/blog/sessions-explained", 58_100),
    ("/search", 9_800),
    ("/about", 7_600),
    ("/download/latest.tar.gz", 4_812_000),
];

/// An index below `length`, more often a low one.
fn skewed(rng: &mut Rng, length: usize) -> usize {
    rng.usize(..length).min(rng.usize(..length))
}

fn main() -> Result<(), jiff::Error> {
    let mut rng = Rng::with_seed(1);
    let mut lines = Vec::new();
    for _ in 0..160 {
        let visitor = skewed(&mut rng, 60);
        let client = format!("{}.{}", NETWORKS[visitor % 3], 1 + visitor * 37 % 250);
        // Most visits come around noon.
        let mut time = START + rng.i64(0..2) * 86_400 + rng.i64(0..43_200) + rng.i64(0..43_200);
        for _ in 0..=skewed(&mut rng, 16) {
            let (path, size) = PAGES[skewed(&mut rng, PAGES.len())];
            let (path, status, bytes) = match rng.u8(..100) {
                0..82 => (path, 200, (size + rng.u32(..400)).to_string()),
                82..93 => (path, 304, String::new()),
                93..99 => ("/favicon.ico", 404, "512".to_owned()),
                _ => (path, 500, "870".to_owned()),
            };
            // A request is stamped as it starts and logged as it ends, and some are slow.
            let logged = time + if rng.u8(..4) == 0 { rng.i64(0..55) } else { 0 };
            let stamp = Timestamp::from_second(time)?;
            lines.push((logged, format!("{stamp},{client},{path},{status},{bytes}")));
            time += 1 + skewed(&mut rng, 12).pow(2) as i64 + rng.i64(0..10);
        }
    }
    lines.sort();
    println!("time,client,path,status,bytes");
    lines.iter().for_each(|(_, line)| println!("{line}"));
    Ok(())
}
