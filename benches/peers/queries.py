#!/usr/bin/env python3
"""Holds random whole queries against DuckDB. Needs: pip install duckdb.

queries.py TRANSOM SEED COUNT    runs the cases SEED to SEED + COUNT - 1, and fails unless all give DuckDB's rows

A case is a small file of events and one query, written both as a command and as SQL. The files of a case that
fails are kept.
"""

# mypy: disable-error-code="import-not-found"
import json
import math
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from itertools import zip_longest
from pathlib import Path
from random import Random

import duckdb

COLUMNS = "n BIGINT, t BIGINT, k TEXT, s TEXT, g BIGINT, i BIGINT, d DECIMAL(9,2), b BOOLEAN"
KEYS = ["a", "b", "Zoë", "東京"]
TEXTS = ["/a/b.css", "/a?q=1", "/Ärger/é", "x_y%z", "Bot", "robot 7", "東京/駅", 'say "a,b"', "ab", "a"]
DISORDER = 20_000

# A form is `OURS` if DuckDB reads it the same, and otherwise `OURS => DUCKDB'S`. A translation is for a difference
# that the docs state. `<int>` and `<int2>` are holes for two expressions of that type, and `{a|b}` is a
# choice. A float is rounded or compared only where both sides must have the same bits.
ROW_LEAVES = {"int": ["i", "g", "n"], "dec": ["d"], "text": ["s", "k"], "bool": ["b"], "float": ["(d::double)"]}
CONSTANTS = {
    "int": ["0", "1", "2", "3", "10", "(-4)"],
    "dec": ["0.5", "2.25", "(-1.10)", "10.0"],
    "text": ["'a'", "'/'", "'é'", "''", "' b '", "'Zoë'"],
    "bool": ["true", "false"],
    "float": ["(1.5::double)"],
}
COMPARE = "{=|!=|<>|<|<=|>|>=|IS DISTINCT FROM|IS NOT DISTINCT FROM}"


def choices_of(kind: str) -> list[str]:
    forms = [
        "CASE WHEN <bool> THEN <_> ELSE <_2> END",
        "CASE <int3> WHEN 1 THEN <_> WHEN 2 THEN <_2> END",
        "{coalesce|nullif|least|greatest}(<_>, <_2>)",
    ]
    return [form.replace("<_", f"<{kind}") for form in forms]


FORMS = {
    "int": [
        "<int> {+|-|*} <int2> => <int>::BIGINT {+|-|*} <int2>",
        "<int> - <int2> * <int3> + 1 => <int> - <int2>::BIGINT * <int3> + 1",
        "<int> {//|%} <int2> => <int> {//|%} nullif(<int2>, 0)",
        "{-|abs}(<int>)",
        "length(<text>)",
        "<dec>::integer",
        "<bool>::boolean::integer",
        "try_cast(split_part(<text>, ' ', 2) AS integer)",
        *choices_of("int"),
    ],
    "dec": [
        "<dec> {+|-|*} {<dec2>|<int>}",
        "<dec> % <dec2> => <dec> % nullif(<dec2>, 0)",
        "{-|abs|round|floor|ceil}(<dec>)",
        "round(<dec>, {1|0|-1})",
        "cast(<dec> AS decimal(30,1))",
        *choices_of("dec"),
    ],
    "float": [
        "{<int>|<dec>} / {<int2>|<dec2>} => {<int>|<dec>} / nullif({<int2>|<dec2>}, 0)",
        "<float> {+|-|*} {<float2>|<dec>}",
        "{round|floor|ceil}(<int> / 4)",
        "abs(<float>)",
        "{coalesce|least|greatest}(<float>, <float2>)",
    ],
    "text": [
        "<text> || <text2>",
        "{lower|upper|trim|ltrim|rtrim}(<text>)",
        "substr(<text>, {1|2|0|-2|9})",
        "substr(<text>, {1|2|0|-2|9}, {0|1|3})",
        "split_part(<text>, {'/'|'?'|'a'}, {1|2|3|-1})",
        "replace(<text>, {'a'|'/'|'é'}, {''|'ö'})",
        "regexp_extract(<text>, '([a-z]+)(.)'{|, 1|, 2})",
        "regexp_replace(<text>, '([a-c/])', {''|'\\1\\1'|'$'}{|, 'g'})",
        "{<int>|<bool>}::text",
        "(<dec> + 0)::text => regexp_replace(<dec>::text, '\\.0*$|(\\.\\d*[1-9])0+$', '\\1')",
        *choices_of("text"),
    ],
    "bool": [
        f"<int> {COMPARE} <int2>",
        f"<dec> {COMPARE} {{<dec2>|<int>}}",
        f"<text> {COMPARE} <text2>",
        "<int> / 4 {<|>=} <int2>",
        "<bool> {AND|OR} <bool2>",
        "NOT <bool> OR <bool2> AND <bool3>",
        "{<int>|<dec>|<text>|<bool>} IS {|NOT }NULL",
        "<bool> IS {|NOT }{TRUE|FALSE}",
        "{<int>|<dec>} {|NOT }BETWEEN <int2> AND <int3>",
        "<int> {|NOT }IN (1, <int2>, {2|NULL})",
        "<text> {|NOT }IN ('a', <text2>)",
        "<text> {|NOT }{LIKE|ILIKE} {'%bot%'|'/a%'|'_'|'%är%'|'__/_'|'x!_y!%_' ESCAPE '!'}",
        "<text> ~ {'^/a'|'[0-9]$'|'é'} => regexp_matches(<text>, {'^/a'|'[0-9]$'|'é'})",
        "<text> !~ 'o.' => NOT regexp_matches(<text>, 'o.')",
        "<text> ~* 'bot|ä' => regexp_matches(<text>, 'bot|ä', 'i')",
        "<text> !~* 'Z' => NOT regexp_matches(<text>, 'Z', 'i')",
        "{starts_with|ends_with}(<text>, <text2>)",
    ],
}
PARTS = "{year|quarter|month|week|day|dow|isodow|doy|isoyear|hour|minute|second|millisecond}"

# In DuckDB's half, `@` stands for the condition of the aggregate's FILTER. Counts are 0 in an empty window.
ANY = "{<int>|<dec>|<text>}"
PRESENT = f"FILTER (WHERE @ AND {ANY}::text <> '')"
NUMBER = "{<int>|<dec>}"
IN_ORDER = f"ORDER BY t, n) FILTER (WHERE @ AND {NUMBER} IS NOT NULL)"
AGGREGATES = {
    "count": [
        "count(*) => count(*) FILTER (WHERE @)",
        f"count({ANY}) => count(*) {PRESENT}",
        f"count(DISTINCT {ANY}) => count(DISTINCT {ANY}) {PRESENT}",
        "count_if(<bool>) => count(*) FILTER (WHERE @ AND <bool>)",
        ("funnel(<bool>, <bool2>, <bool3>) => funnel(list([<bool>, <bool2>, <bool3>] ORDER BY t, n) FILTER (WHERE @))"),
    ],
    "int": ["{sum|min|max}(<int>) => {sum|min|max}(<int>) FILTER (WHERE @)::BIGINT"],
    "dec": [
        "{sum|min|max}(<dec>) => {sum|min|max}(<dec>) FILTER (WHERE @)",
        "{first|last}(<dec>) => {first|last}(<dec> ORDER BY t, n) FILTER (WHERE @ AND <dec> IS NOT NULL)",
        f"increase({NUMBER}) => increase(list({NUMBER} {IN_ORDER})",
    ],
    "float": [
        "{avg|stddev}({<int>|<dec>|<float>}) => {avg|stddev}({<int>|<dec>|<float>}) FILTER (WHERE @)",
        "{sum|min|max}(<float>) => {sum|min|max}(<float>) FILTER (WHERE @)",
        f"median({NUMBER}) => quantile_disc({NUMBER}, 0.5) FILTER (WHERE @)::double",
        f"p90({NUMBER}) => quantile_disc({NUMBER}, 0.9) FILTER (WHERE @)::double",
        "duration() => (max(t) FILTER (WHERE @) - min(t) FILTER (WHERE @)) / 1000",
        f"time_avg({NUMBER}) => time_avg(list(t {IN_ORDER}, list({NUMBER} {IN_ORDER})",
    ],
    "text": ["{first|last}(<text>) => {first|last}(<text> ORDER BY t, n) FILTER (WHERE @ AND <text> <> '')"],
    "other": [
        "{min|max}(time) => {min|max}(t) FILTER (WHERE @)",
        f"list({ANY}) => list({ANY} ORDER BY t, n) {PRESENT}",
    ],
}
MACROS = """
    CREATE MACRO funnel(rows) AS coalesce(list_reduce(
        list_transform(rows, lambda met: list_sum(list_transform(met, lambda m, j: (m IS TRUE)::INT << (j - 1)))::INT),
        lambda reached, met: reached + ((met >> reached) & 1), 0), 0);
    CREATE MACRO increase(v) AS list_sum(list_transform(v, lambda x, j:
        CASE WHEN j = 1 THEN 0 WHEN x >= v[j - 1] THEN x - v[j - 1] ELSE x END));
    CREATE MACRO time_avg(ts, v) AS CASE WHEN ts[1] = ts[-1] THEN v[-1]::double
        ELSE list_sum(list_transform(v, lambda x, j: x::double * (ts[j + 1] - ts[j]))) / (ts[-1] - ts[1]) END;
"""

Pair = tuple[str, str]


def expand(rng: Random, form: str, draw: Callable[[str], Pair]) -> Pair:
    """Makes a form's choices and fills its holes, in the same way in both halves."""
    chosen: dict[str, str] = {}
    form = re.sub(r"\{(.*?)\}", lambda m: chosen.setdefault(m[1], rng.choice(m[1].split("|"))), form)
    hole = re.compile(r"<([a-z]+)\d?>")
    kinds = {m[0]: m[1] for m in hole.finditer(form)}
    drawn = {name: draw(kind) for name, kind in kinds.items()}
    halves = form.split(" => ")
    return hole.sub(lambda m: drawn[m[0]][0], halves[0]), hole.sub(lambda m: drawn[m[0]][1], halves[-1])


def expression(rng: Random, kind: str, depth: int, leaf: Callable[[str], Pair]) -> Pair:
    def operand(kind: str) -> Pair:
        constant = rng.choice(CONSTANTS[kind])
        return (constant, constant) if rng.random() < 0.25 else expression(rng, kind, depth - 1, leaf)

    if depth == 0 or rng.random() < 0.2:
        ours, theirs = leaf(kind)
    else:
        ours, theirs = (f"({half})" for half in expand(rng, rng.choice(FORMS[kind]), operand))
    # Where no type holds two decimals, DuckDB rounds one or turns to floats. So all get the same type.
    return ours, f"({theirs}::DECIMAL(32,12))" if kind == "dec" else theirs


@dataclass
class Query:
    """Draws expressions, and collects the aggregates that DuckDB must compute for them."""

    rng: Random
    start: str
    aggregates: list[tuple[str, str]] = field(default_factory=list)

    def of_rows(self, kind: str, depth: int = 2) -> Pair:
        return expression(self.rng, kind, self.rng.randint(0, depth), self.cell)

    def of_results(self, kind: str) -> Pair:
        return expression(self.rng, kind, self.rng.choice([0, 0, 1, 2]), self.aggregate)

    def key(self) -> Pair:
        """The command refuses a key that reads no column."""
        while True:
            ours, theirs = self.of_rows(self.rng.choice(["text", "text", "int", "bool"]))
            if re.search(r"\b(time|[nksgidb])\b", re.sub("'.*?'", "", ours)):
                return ours, theirs

    def cell(self, kind: str) -> Pair:
        forms = ROW_LEAVES[kind] * 3
        forms += {"int": [f"extract({PARTS} FROM time)"], "bool": [f"(time {{<|>=}} '{self.start}')"]}.get(kind, [])
        return expand(self.rng, self.rng.choice(forms), self.cell)

    def aggregate(self, kind: str) -> Pair:
        if kind == "bool":
            return expand(self.rng, "({<int>|<dec>} {>|<=} {1|3})", self.aggregate)
        if kind == "int" and self.rng.random() < 0.6:
            kind = "count"
        ours, theirs = expand(self.rng, self.rng.choice(AGGREGATES[kind]), self.of_rows)
        condition = "true"
        if self.rng.random() < 0.25:
            filtered, condition = self.of_rows("bool")
            ours += f" FILTER (WHERE {filtered})"
        self.aggregates.append((kind, theirs.replace("@", condition)))
        return f"({ours})", f"a{len(self.aggregates) - 1}"


def write_events(rng: Random, db: duckdb.DuckDBPyConnection, path: Path, start: int) -> None:
    """Fills the table `events`, and writes it to a file. `n` is the input order, and `t` the time in milliseconds."""
    rows, now = [], start
    for n in range(rng.choice([3, 20, 60, 120])):
        now += rng.choice([0, 0, 1, 500, 1000, 1000, 5000, 10_000, 10_000, 45_000])
        time = now - rng.choice([0, 0, 0, 1000, 5000, DISORDER])
        cells = [repr(rng.choice(KEYS)), repr(rng.choice(TEXTS)), rng.randint(0, 3), rng.randint(-9, 30)]
        cells += [Decimal(rng.randint(-200, 600) * rng.choice([1, 5, 25])) / 100, rng.random() < 0.5]
        # The first row is whole, so that a file of JSON has every field.
        cells = ["NULL" if n and rng.random() < 0.12 else cell for cell in cells]
        rows.append(f"({n}, {time}, {', '.join(map(str, cells))})")
    db.execute(f"CREATE OR REPLACE TABLE cells ({COLUMNS}); INSERT INTO cells VALUES {', '.join(rows)}")
    db.execute("CREATE OR REPLACE TABLE events AS SELECT *, epoch_ms(t) AT TIME ZONE 'UTC' AS time FROM cells")
    time_cell = "time" if path.suffix == ".parquet" else "strftime(epoch_ms(t), '%Y-%m-%dT%H:%M:%S.%gZ')"
    db.execute(f"COPY (SELECT {time_cell} AS time, * EXCLUDE (t, time) FROM events ORDER BY n) TO '{path}'")


def windows_sql(window: str, size: int, step: int, start_of: str) -> str:
    """Each of `kept` once for each of its windows, which `key`, `ws`, `we` and `owner` identify."""
    if window == "rolling":
        return f"""SELECT r.*, o.t - {size} AS ws, o.t AS we, o.n AS owner
            FROM kept o JOIN kept r ON r.key = o.key AND r.t > o.t - {size} AND r.t <= o.t"""
    if window == "session":
        return f"""SELECT *, min(t) OVER visit AS ws, max(t) OVER visit + {size} AS we, 0 AS owner
            FROM (SELECT *, count(*) FILTER (WHERE gap > {size}) OVER (PARTITION BY key ORDER BY t) AS session
                  FROM (SELECT *, t - lag(t) OVER (PARTITION BY key ORDER BY t) AS gap FROM kept))
            WINDOW visit AS (PARTITION BY key, session)"""
    return f"""SELECT *, (t // {step} + ahead + 1) * {step} AS we, {start_of} AS ws, 0 AS owner
        FROM kept, range({size // step}) r(ahead) WHERE ws <= t"""


def filled_sql(fill: str, windows: str, step: int, start_of: str, aggregates: list[tuple[str, str]]) -> str:
    """The rows of `results`, and those of the empty windows."""
    if not fill:
        return "FROM results"
    low, high = "min(we)", "max(we)"
    if fill.endswith("all"):
        # Rows that are filtered still move time.
        low = f"(SELECT (min(t) // {step} + 1) * {step} FROM events)"
        high = f"(SELECT max(we) FROM ({windows.replace('kept', 'events')}))"
    cells = []
    for index, (kind, _) in enumerate(aggregates):
        if kind == "count":
            cells.append(f"CASE WHEN r.we = grid.we THEN a{index} ELSE 0 END AS a{index}")
        else:
            cells.append(f"CASE WHEN r.we = grid.we OR {fill.endswith('previous')} THEN a{index} END AS a{index}")
    return f"""SELECT grid.*, {", ".join(cells)}
        FROM (SELECT *, {start_of} AS ws FROM (
            SELECT key, unnest(generate_series({low}, {high}, {step})) AS we FROM results GROUP BY key)) grid
        ASOF LEFT JOIN results r ON r.key = grid.key AND r.we <= grid.we"""


def draw_query(rng: Random, start: int) -> tuple[list[str], str]:
    """The command's arguments, and SQL that gives the same rows in the same order."""
    query = Query(rng, datetime.fromtimestamp(start // 1000 + 60, UTC).isoformat())
    window = rng.choice(["tumble", "slide", "cumulate", "session", "rolling"])
    aligned = window not in ("session", "rolling")
    step = rng.choice([10_000, 30_000, 60_000])
    size = step * rng.randint(2, 4) if window in ("slide", "cumulate") else step
    start_of = f"(we - 1) // {size} * {size}" if window == "cumulate" else f"we - {size}"
    words = [window, f"{size}ms", *([f"--every={step}ms"] if size > step else [])]

    where = "true"
    if rng.random() < 0.5:
        ours, where = query.of_rows("bool", 3)
        words.append(f"--where={ours}")
    keys = [query.key() for _ in range(rng.choice([0, 1, 1, 2]))]
    words += [f"--key=key{index}={ours}" for index, (ours, _) in enumerate(keys)]
    key = ", ".join(f"coalesce({theirs}::text, '')" for _, theirs in keys) or "''"

    outputs = [query.of_results(rng.choice(list(FORMS))) for _ in range(rng.randint(1, 4))]
    outputs += [query.aggregate(rng.choice(list(AGGREGATES))) for _ in range(2)]
    words += [f"--agg=out{index}={ours}" for index, (ours, _) in enumerate(outputs)]
    having = "true"
    if rng.random() < 0.3:
        ours, having = query.of_results("bool")
        words.append(f"--having={ours}")

    fill = rng.choice(["", "", "", "--fill-empty", "--fill-empty=all", "--fill=previous"]) if aligned else ""
    words += [fill] if fill else rng.choice([[], [f"--max-delay={DISORDER + 1}ms"]])
    columns = [f"key[{index + 1}] AS key{index}" for index in range(len(keys))]
    columns += ["ws AS window_start", "we AS window_end"]
    columns += [f"{theirs} AS out{index}" for index, (_, theirs) in enumerate(outputs)]
    source, rest = "filled", "ORDER BY we, key"
    if aligned and keys and rng.random() < 0.4:
        (ours, by), top = query.of_results(rng.choice(["int", "dec"])), rng.randint(1, 3)
        words += [f"--top={top}", f"--by={ours}"]
        # A bare constant would be the number of a column.
        rank = f"{by} + 0 DESC NULLS LAST, key"
        rest = f"QUALIFY row_number() OVER (PARTITION BY we ORDER BY {rank}) <= {top} ORDER BY we, {rank}"
    elif size == step and not fill and rng.random() < 0.4:
        words.append("--emit=rows")
        columns.insert(0, "t AS time, n, k, s, g, i, d, b")
        source = "filled JOIN members USING (key, ws, we, owner)"
        rest = f"AND {'owner = n' if window == 'rolling' else 'true'} ORDER BY n"

    windows = windows_sql(window, size, step, start_of)
    aggregates = ", ".join(f"{sql} AS a{index}" for index, (_, sql) in enumerate(query.aggregates))
    sql = f"""WITH kept AS (SELECT *, [{key}] AS key FROM events WHERE {where}),
        members AS ({windows}),
        results AS (SELECT key, ws, we, owner, {aggregates} FROM members GROUP BY key, ws, we, owner),
        filled AS ({filled_sql(fill, windows, step, start_of, query.aggregates)})
        SELECT {", ".join(columns)} FROM {source} WHERE {having} {rest}"""
    return words, sql


def same(ours: object, theirs: object) -> bool:
    """Whether a value of JSON is DuckDB's. What comes from a text file may have stayed text."""
    if ours in (None, "") or theirs in (None, ""):
        return ours in (None, "") and theirs in (None, "")
    if isinstance(theirs, list):
        return isinstance(ours, list) and len(ours) == len(theirs) and all(map(same, ours, theirs))
    if isinstance(theirs, bool):
        return ours is theirs or ours == json.dumps(theirs)
    if isinstance(theirs, str):
        return theirs == (json.dumps(ours) if isinstance(ours, bool) else str(ours))
    if isinstance(theirs, float):
        return math.isclose(float(str(ours)), theirs, rel_tol=1e-9, abs_tol=1e-9)
    if "T" in str(ours):
        return round(datetime.fromisoformat(str(ours)).timestamp() * 1000) == theirs
    return Decimal(str(ours)) == theirs


def check(transom: str, db: duckdb.DuckDBPyConnection, seed: int, folder: Path) -> tuple[int, str]:
    """Runs one case. Gives the number of DuckDB's rows, and the first difference, if any."""
    rng = Random(seed)
    start = rng.randrange(1_700_000_000, 1_800_000_000, 10) * 1000
    path = folder / f"events.{rng.choice(['csv', 'jsonl', 'parquet'])}"
    zone = rng.choice(["UTC", "Europe/Berlin", "America/Los_Angeles"])
    db.execute(f"SET TimeZone = '{zone}'")
    write_events(rng, db, path, start)
    words, sql = draw_query(rng, start)
    command = [
        transom,
        *words,
        str(path),
        "--time=time",
        f"--tz={zone}",
        f"--workers={rng.randint(1, 3)}",
        "--to=jsonl",
    ]
    (folder / "command.sh").write_text(shlex.join(command) + "\n", encoding="utf-8")
    (folder / "query.sql").write_text(sql + "\n", encoding="utf-8")

    result = db.execute(sql)
    names = [column[0] for column in result.description]
    expected = [dict(zip(names, row, strict=True)) for row in result.fetchall()]
    run = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=False)
    if run.returncode:
        return len(expected), f"exit code {run.returncode}: {run.stderr}"
    found = [json.loads(line, parse_float=Decimal) for line in run.stdout.splitlines()]
    for index, (ours, theirs) in enumerate(zip_longest(found, expected)):
        if ours is None or theirs is None or list(ours) != names:
            wrong = ["the columns"] if ours and theirs else ["the number of rows"]
        else:
            wrong = [name for name in names if not same(ours[name], theirs[name])]
        if wrong:
            return len(expected), f"row {index} differs in {', '.join(wrong)}\n  Transom {ours}\n  DuckDB  {theirs}"
    return len(expected), ""


def main(transom: str, first: int, count: int) -> None:
    db = duckdb.connect(config={"threads": 1})
    db.execute(MACROS)
    rows = failures = 0
    for seed in range(first, first + count):
        folder = Path(tempfile.mkdtemp(prefix=f"transom-query-{seed}-"))
        try:
            compared, difference = check(transom, db, seed, folder)
        except duckdb.Error as error:
            compared, difference = 0, f"DuckDB failed: {error}"
        rows += compared
        if difference:
            failures += 1
            print(f"seed {seed}, in {folder}: {difference}", flush=True)
        else:
            shutil.rmtree(folder)
    print(f"{count - failures} of {count} queries from seed {first} agree with DuckDB; it gave {rows} rows")
    sys.exit(failures > 0)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
