//! Random expressions, against an evaluator that takes one row at a time.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use fastrand::Rng;
use transom_query::arrow_array::RecordBatch;
use transom_query::arrow_array::cast::AsArray;
use transom_query::{Input, Output, Query, QuerySpec, RunOptions, WindowSpec};

/// The cells of the columns `a`, `b`, `junk`, `s` and `u`.
type Row = [String; 5];

/// A value or null, unless the row is bad.
type Outcome<T> = Result<Option<T>, ()>;

/// An expression as SQL, and as a function.
#[derive(Clone)]
struct Term<T>(String, Function<T>);

type Function<T> = Rc<dyn Fn(&Row) -> Outcome<T>>;

fn term<T>(sql: String, value: impl Fn(&Row) -> Outcome<T> + 'static) -> Term<T> {
    Term(sql, Rc::new(value))
}

/// A term of two operands that is null if either is.
fn strict<A: 'static, B: 'static, T>(
    sql: String,
    (a, b): (Term<A>, Term<B>),
    value: impl Fn(A, B) -> Option<T> + 'static,
) -> Term<T> {
    term(sql, move |row| Ok(a.1(row)?.zip(b.1(row)?).and_then(|(a, b)| value(a, b))))
}

fn map<A: 'static, T>(sql: String, a: Term<A>, value: impl Fn(A) -> T + 'static) -> Term<T> {
    term(sql, move |row| Ok(a.1(row)?.map(&value)))
}

/// Its digits, and how many of them follow the point. It has no trailing zero there.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Decimal(i128, u32);

impl Decimal {
    fn new(units: i128, places: u32) -> Self {
        if places > 0 && units % 10 == 0 {
            Self::new(units / 10, places - 1)
        } else {
            Self(units, places)
        }
    }

    fn parse(text: &str) -> Result<Self, ()> {
        let places = text.split_once('.').map_or(0, |(_, fraction)| fraction.len() as u32);
        Ok(Self::new(text.replace('.', "").parse().map_err(drop)?, places))
    }

    fn aligned(self, other: Self) -> (i128, i128, u32) {
        let places = self.1.max(other.1);
        (self.0 * 10_i128.pow(places - self.1), other.0 * 10_i128.pow(places - other.1), places)
    }

    fn order(self, other: Self) -> Ordering {
        let (a, b, _) = self.aligned(other);
        a.cmp(&b)
    }

    fn text(self) -> String {
        let digits = format!("{:01$}", self.0.abs(), self.1 as usize + 1);
        let (whole, fraction) = digits.split_at(digits.len() - self.1 as usize);
        format!(
            "{}{whole}{}{fraction}",
            ["", "-"][usize::from(self.0 < 0)],
            ["", "."][usize::from(self.1 > 0)]
        )
    }
}

struct Draw(Rng);

impl Draw {
    fn pick<T: Copy>(&mut self, all: &[T]) -> T {
        *self.0.choice(all).unwrap()
    }

    fn number_cell(&mut self) -> String {
        match self.0.u32(..12) {
            0 => "3037000501".to_owned(),
            1..6 => self.0.i32(-3..6).to_string(),
            _ => format!("{:.1$}", self.0.f64() * 20.0 - 8.0, self.0.usize(1..3)),
        }
    }

    fn word(&mut self, letters: &[char]) -> String {
        (0..self.0.u32(..5)).map(|_| self.pick(letters)).collect()
    }

    fn text_cell(&mut self) -> String {
        self.word(&['a', 'b', 'B', '/', 'é', '%'])
    }

    fn row(&mut self) -> Row {
        let junk = if self.0.u32(..4) == 0 { "x".to_owned() } else { self.number_cell() };
        let cells =
            [self.number_cell(), self.number_cell(), junk, self.text_cell(), self.text_cell()];
        cells.map(|cell| if self.0.u32(..7) == 0 { String::new() } else { cell })
    }

    /// `CASE`, `coalesce` or `nullif` of terms that `draw` makes.
    fn choice<T: PartialEq + 'static>(
        &mut self,
        depth: u32,
        draw: fn(&mut Self, u32) -> Term<T>,
    ) -> Term<T> {
        let (test, a, b) = (self.condition(depth), draw(self, depth), draw(self, depth));
        match self.0.u32(..4) {
            0 => term(format!("coalesce({}, {})", a.0, b.0), move |row| {
                a.1(row)?.map_or_else(|| b.1(row), |a| Ok(Some(a)))
            }),
            1 => term(format!("nullif({}, {})", a.0, b.0), move |row| {
                let (a, b) = (a.1(row)?, b.1(row)?);
                Ok(if a == b { None } else { a })
            }),
            2 => term(format!("case when {} then {} end", test.0, a.0), move |row| {
                if test.1(row)? == Some(true) { a.1(row) } else { Ok(None) }
            }),
            _ => term(format!("case when {} then {} else {} end", test.0, a.0, b.0), move |row| {
                if test.1(row)? == Some(true) { a.1(row) } else { b.1(row) }
            }),
        }
    }

    fn number(&mut self, depth: u32) -> Term<Decimal> {
        let Some(depth) = depth.checked_sub(1).filter(|_| self.0.u32(..5) > 0) else {
            let (constant, column) = (self.number_cell(), self.0.usize(..4));
            let sql = ["a", "b", "(junk + 0)", &format!("({constant})")][column].to_owned();
            return term(sql, move |row| {
                let cell = if column == 3 { &constant } else { &row[column] };
                (!cell.is_empty()).then(|| Decimal::parse(cell)).transpose()
            });
        };
        let (a, b) = (self.number(depth), self.number(depth));
        let infix = |op: &str| format!("({} {op} {})", a.0, b.0);
        let aligned = |op, value: fn(i128, i128, u32) -> Option<Decimal>| {
            strict(infix(op), (a.clone(), b.clone()), move |a: Decimal, b| {
                let (a, b, places) = a.aligned(b);
                value(a, b, places)
            })
        };
        match self.0.u32(..12) {
            0 => aligned("+", |a, b, places| Some(Decimal::new(a + b, places))),
            1 => aligned("-", |a, b, places| Some(Decimal::new(a - b, places))),
            2 => aligned("%", |a, b, places| Some(Decimal::new(a.checked_rem(b)?, places))),
            3 => aligned("//", |a, b, _| Some(Decimal(a.checked_div(b)?, 0))),
            // Deeper products would outgrow this evaluator's 128 bits.
            4 | 5 if depth == 0 => {
                strict(infix("*"), (a, b), |a, b| Some(Decimal::new(a.0 * b.0, a.1 + b.1)))
            }
            4 => map(format!("abs({})", a.0), a, |it| Decimal(it.0.abs(), it.1)),
            5 => map(format!("floor({})", a.0), a, |it| {
                Decimal(it.0.div_euclid(10_i128.pow(it.1)), 0)
            }),
            6 => map(format!("round({}, 1)", a.0), a, |it| {
                let step = 10_i128.pow(it.1);
                Decimal::new((it.0.abs() * 20 + step) / (2 * step) * it.0.signum(), 1)
            }),
            7 => term(format!("greatest({}, {})", a.0, b.0), move |row| {
                Ok(a.1(row)?.into_iter().chain(b.1(row)?).max_by(|a, b| a.order(*b)))
            }),
            8 => {
                let text = self.text(depth);
                map(format!("length({})", text.0), text, |it| {
                    Decimal(it.chars().count() as i128, 0)
                })
            }
            9 => term(format!("try_cast({} as decimal)", a.0), move |row| a.1(row).or(Ok(None))),
            _ => self.choice(depth, Self::number),
        }
    }

    fn text(&mut self, depth: u32) -> Term<String> {
        let Some(depth) = depth.checked_sub(1).filter(|_| self.0.u32(..5) > 0) else {
            let (constant, column) = (self.text_cell(), self.0.usize(..3));
            let sql = ["s", "u", &format!("'{constant}'")][column].to_owned();
            return term(sql, move |row| {
                Ok(row.get(3 + column).map_or(Some(constant.clone()), |it| {
                    Some(it.clone()).filter(|it| !it.is_empty())
                }))
            });
        };
        let (a, b, n, m) =
            (self.text(depth), self.text(depth), self.0.usize(1..4), self.0.usize(..3));
        match self.0.u32(..9) {
            0 => strict(format!("({} || {})", a.0, b.0), (a, b), |a, b| Some(a + &b)),
            1 => map(format!("upper({})", a.0), a, |it| it.to_uppercase()),
            2 => map(format!("substr({}, {n}, {m})", a.0), a, move |it| {
                it.chars().skip(n - 1).take(m).collect()
            }),
            3 => map(format!("split_part({}, '/', {n})", a.0), a, move |it| {
                it.split('/').nth(n - 1).unwrap_or("").to_owned()
            }),
            4 => strict(format!("replace({}, 'a', {})", a.0, b.0), (a, b), |a, b| {
                Some(a.replace('a', &b))
            }),
            5 => strict(format!("trim({}, {})", a.0, b.0), (a, b), |a, b| {
                Some(a.trim_matches(|it| b.contains(it)).to_owned())
            }),
            6 => map(format!("regexp_replace({}, '(b)', '\\1\\1', 'g')", a.0), a, |it| {
                it.replace('b', "bb")
            }),
            _ => self.choice(depth, Self::text),
        }
    }

    fn comparison<T: 'static>(
        &mut self,
        (a, b): (Term<T>, Term<T>),
        order: fn(T, T) -> Ordering,
    ) -> Term<bool> {
        let tests = [
            ("<", Ordering::is_lt as fn(Ordering) -> bool),
            ("<=", Ordering::is_le),
            ("=", Ordering::is_eq),
            ("!=", Ordering::is_ne),
            (">=", Ordering::is_ge),
            (">", Ordering::is_gt),
        ];
        let (op, test) = self.pick(&tests);
        strict(format!("({} {op} {})", a.0, b.0), (a, b), move |a, b| Some(test(order(a, b))))
    }

    fn condition(&mut self, depth: u32) -> Term<bool> {
        let inner = depth.saturating_sub(1);
        let (numbers, texts) =
            ((self.number(inner), self.number(inner)), (self.text(inner), self.text(inner)));
        match self.0.u32(..if depth == 0 { 6 } else { 10 }) {
            0 | 1 => self.comparison(numbers, Decimal::order),
            2 => self.comparison(texts, |a, b| a.cmp(&b)),
            3 => term(format!("({} is null)", texts.0.0), move |row| {
                Ok(Some(texts.0.1(row)?.is_none()))
            }),
            4 => map(format!("({} in (1, 2.0, -3))", numbers.0.0), numbers.0, |it| {
                [1, 2, -3].map(|it| Decimal(it, 0)).contains(&it)
            }),
            5 => {
                let pattern = Vec::from_iter(self.word(&['a', '%', '%', '_', 'é']).chars());
                let sql = format!("({} like '{}')", texts.0.0, String::from_iter(&pattern));
                map(sql, texts.0, move |it| is_like(&Vec::from_iter(it.chars()), &pattern))
            }
            6 => {
                let inner = self.condition(inner);
                map(format!("(not {})", inner.0), inner, |it| !it)
            }
            _ => {
                let (a, b, decisive) =
                    (self.condition(inner), self.condition(inner), self.0.bool());
                term(
                    format!("({} {} {})", a.0, if decisive { "or" } else { "and" }, b.0),
                    move |row| match (a.1(row), b.1(row)) {
                        (Ok(Some(it)), _) | (_, Ok(Some(it))) if it == decisive => Ok(Some(it)),
                        (a, b) => Ok(a?.and(b?)),
                    },
                )
            }
        }
    }
}

fn is_like(text: &[char], pattern: &[char]) -> bool {
    match (text, pattern) {
        (_, ['%', rest @ ..]) => (0..=text.len()).any(|at| is_like(&text[at..], rest)),
        ([first, text @ ..], [wanted, rest @ ..]) => {
            (*wanted == '_' || wanted == first) && is_like(text, rest)
        }
        _ => text.is_empty() && pattern.is_empty(),
    }
}

#[test]
fn expressions_agree_with_a_naive_evaluator() {
    let folder = tempfile::tempdir().unwrap();
    let (input, bad_rows) = (folder.path().join("in.csv"), Some(folder.path().join("bad")));
    let (mut draw, mut values, mut bad) = (Draw(Rng::with_seed(1)), 0, 0);
    for _ in 0..400 {
        let rows = Vec::from_iter((0..40).map(|_| draw.row()));
        let lines =
            rows.iter().enumerate().map(|(i, row)| format!("{i},2026-01-01,{}\n", row.join(",")));
        std::fs::write(&input, "id,t,a,b,junk,s,u\n".to_owned() + &String::from_iter(lines))
            .unwrap();
        let (number, condition) = (draw.number(3), draw.condition(3));
        let key = match draw.0.u32(..3) {
            0 => map(format!("{} + 0", number.0), number, Decimal::text),
            1 => map(condition.0.clone(), condition, |it| it.to_string()),
            _ => draw.text(3),
        };
        let filter =
            if draw.0.bool() { draw.condition(1) } else { term("true".into(), |_| Ok(Some(true))) };

        let value = |row| match filter.1(row)? {
            Some(true) => Ok(Some(key.1(row)?.unwrap_or_default())),
            _ => Ok::<_, ()>(None),
        };
        let outcomes = Vec::from_iter(rows.iter().map(value));
        let kept = outcomes
            .iter()
            .enumerate()
            .filter_map(|(i, it)| Some((i.to_string(), it.clone().ok()??)));
        let expected =
            (BTreeMap::from_iter(kept), outcomes.iter().filter(|it| it.is_err()).count() as u64);

        let spec = QuerySpec {
            keys: vec!["id".into(), format!("value=({})::text", key.0)],
            filter: Some(filter.0.clone()),
            ..QuerySpec::new(WindowSpec::tumble("1d").unwrap())
        };
        let mut found = BTreeMap::new();
        let mut keep = |batch: RecordBatch| {
            let column =
                |name| batch[name].as_string::<i32>().iter().map(|it| it.unwrap_or("").to_owned());
            found.extend(column("id").zip(column("value")));
            Ok(())
        };
        let options = RunOptions { bad_rows: bad_rows.clone(), ..RunOptions::default() };
        let run = Query::new(spec).unwrap().run(
            vec![Input::path(&input)],
            Output::Batches(&mut keep),
            &options,
            Arc::new(()),
        );
        let counts = run.unwrap_or_else(|error| panic!("{error}")).counts.unwrap();
        assert_eq!((found, counts.bad), expected, "{} where {}: {rows:?}", key.0, filter.0);
        (values, bad) = (values + counts.written, bad + counts.bad);
    }
    assert!(values > 5000 && bad > 500, "{values} values and {bad} bad rows");
}
