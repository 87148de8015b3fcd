#!/usr/bin/env python3
"""Writes the synthetic samples of docs/recipes.md beside this script: shop.log, hosts.csv and trades.csv."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

START = datetime(2026, 3, 2, 9, tzinfo=UTC)
# The address blocks that RFC 5737 reserves for documentation.
NETWORKS = ["192.0.2", "198.51.100", "203.0.113"]
BROWSERS = ["Mozilla/5.0 Firefox/140.0", "Mozilla/5.0 Chrome/140.0", "Mozilla/5.0 Safari/605.1"]
PRODUCTS = ["/product/lamp", "/product/desk", "/product/chair"]


def stamp(seconds: int, pattern: str = "%Y-%m-%dT%H:%M:%SZ") -> str:
    return (START + timedelta(seconds=seconds)).strftime(pattern)


def shop(rng: Random) -> Iterator[str]:
    """Three hours of a shop's web server. A bot crawls it, and it fails often from 10:20 to 10:30."""
    hits = [(time, "203.0.113.250", rng.choice(PRODUCTS), "ExampleBot/1.0") for time in range(5, 10_800, 240)]
    for _ in range(90):
        visitor, time = rng.randrange(70), rng.randrange(10_400)
        client, agent = f"{NETWORKS[visitor % 3]}.{1 + visitor * 3}", BROWSERS[visitor % 3]
        hits.append((time + 1, client, "/site.css", agent))
        for path in ["/", f"{rng.choice(PRODUCTS)}?from=home", "/cart", "/checkout"]:
            hits.append((time, client, path, agent))
            time += rng.randint(5, 90)
            if rng.random() < 0.35:
                break
    for time, client, path, agent in sorted(hits):
        status, size = (503, 190) if 4800 <= time < 5400 and rng.random() < 0.4 else (200, rng.randint(2000, 30_000))
        when = stamp(time, "%d/%b/%Y:%H:%M:%S +0000")
        yield f'{client} - - [{when}] "GET {path} HTTP/1.1" {status} {size} "-" "{agent}"'


def hosts(rng: Random) -> Iterator[str]:
    """An hour of three hosts' reports. web2 restarts at 09:20, which resets its counter, and web3 dies at 09:40."""
    yield "time,host,cpu,requests_total"
    totals = {"web1": 81_000, "web2": 52_000, "web3": 67_000}
    for time in range(0, 3600, 30):
        if time == 1200:
            totals["web2"] = 0
        if time == 2400:
            del totals["web3"]
        for host in sorted(totals):
            requests = rng.randint(200, 700)
            totals[host] += requests
            yield f"{stamp(time)},{host},{requests / 10 + rng.uniform(-5, 5):.1f},{totals[host]}"


def trades(rng: Random) -> Iterator[str]:
    """Half an hour of trades in two made-up shares."""
    yield "time,symbol,price,quantity"
    cents = {"ACME": 10_150, "INIT": 2475}
    for time in sorted(rng.randrange(1800) for _ in range(240)):
        symbol = rng.choice(list(cents))
        cents[symbol] += rng.randint(-6, 6)
        yield f"{stamp(time)},{symbol},{cents[symbol] / 100:.2f},{rng.randint(1, 40) * 10}"


if __name__ == "__main__":
    for name, lines in [("shop.log", shop), ("hosts.csv", hosts), ("trades.csv", trades)]:
        Path(__file__).with_name(name).write_text("".join(f"{line}\n" for line in lines(Random(1))))
