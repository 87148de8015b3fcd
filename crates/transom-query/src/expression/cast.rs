//! Conversions between types.

use transom::Timestamp;
use transom::assigner::calendar::{Calendar, Period};
use transom_io::{
    BadRow, DecimalMark, Hint, Number, Numbers, TimeRules, TimeWriter, Total, quoted,
};

use super::{Evaluator, Strings, Type, Values};

/// The decimal places of a time.
pub(crate) const MILLIS: i16 = 3;

/// The instant that an exact number of seconds stands for.
#[inline]
pub(crate) fn time_of(seconds: Number) -> Timestamp {
    seconds.to_i64(MILLIS).expect("every time has come from a timestamp")
}

/// Why a text does not fit a type, worded to follow "which", and the option that helps.
type Misfit = (String, Option<Hint>);

impl Evaluator {
    /// Converts `values` from one type to another. A misfit's message names the `column`, if any.
    pub(super) fn cast<'a>(
        &self,
        values: Values<'a>,
        (from, to): (Type, Type),
        column: Option<&str>,
        faults: &mut Vec<BadRow>,
    ) -> Values<'a> {
        match (&values, to) {
            (Values::Text(_), Type::Cell | Type::Text) => values,
            (Values::Text(strings), _) => self.parse(strings, to, column, faults),
            (_, Type::Cell | Type::Text) => Values::Text(self.format(&values, from)),
            (Values::Exact(times), Type::Date) if from != Type::Date => self.days(times),
            (Values::Exact(numbers), Type::Float) => Values::Float(numbers.to_floats()),
            (Values::Exact(numbers), Type::Boolean) => Values::Boolean(
                numbers.compare(&Numbers::repeat(Some(0.into()), numbers.rows()), |it| it.is_ne()),
            ),
            (Values::Float(floats), Type::Exact(_)) => {
                let round = if to == Type::INTEGER { f64::round_ties_even } else { |it| it };
                Values::exact(floats.iter().map(|&it| Number::from_f64(round(it))).collect())
            }
            (Values::Float(floats), Type::Boolean) => Values::Boolean(
                floats.iter().map(|&it| (!it.is_nan()).then_some(it != 0.0)).collect(),
            ),
            (Values::Boolean(booleans), Type::Exact(_) | Type::Float) => {
                let integers = Numbers::integers(booleans.iter().map(|it| it.map(i64::from)));
                self.cast(Values::exact(integers), (Type::INTEGER, to), column, faults)
            }
            _ => values,
        }
    }

    /// Whether `text` is a date or a time that starts as `2026-03-01` does.
    pub(super) fn is_date(&self, text: &str) -> bool {
        matches!(text.as_bytes(), [b'0'..=b'9', _, _, _, b'-', _, _, b'-', ..])
            && self.time_rules.iter().any(|rules| rules.parser().parse(text.as_bytes()).is_ok())
    }

    fn parse<'a>(
        &self,
        strings: &Strings<'_>,
        to: Type,
        column: Option<&str>,
        faults: &mut Vec<BadRow>,
    ) -> Values<'a> {
        let exact = match to {
            Type::Boolean => return Values::Boolean(parse_each(strings, column, faults, boolean)),
            Type::Time | Type::Date => {
                let mut parsers = Vec::from_iter(self.time_rules.iter().map(TimeRules::parser));
                parse_each(strings, column, faults, |text| {
                    let (last, others) = parsers.split_last_mut().expect("there are default rules");
                    let time = others.iter_mut().find_map(|parser| parser.parse(text).ok());
                    let time = time.map_or_else(|| last.parse(text), Ok);
                    time.map(|time| Number::new(time.into(), MILLIS))
                        .map_err(|why| (why.to_string(), None))
                })
            }
            _ => parse_each(strings, column, faults, |text| {
                Number::parse(text, DecimalMark::Unknown).map_err(|why| (why.to_string(), None))
            }),
        };
        let from = if to.is_temporal() { Type::Time } else { Type::NUMBER };
        self.cast(Values::exact(exact), (from, to), column, faults)
    }

    fn format<'a>(&self, values: &Values<'_>, from: Type) -> Strings<'a> {
        match values {
            Values::Boolean(booleans) => Strings::build(booleans.len(), |row, out| {
                booleans[row].map(|it| out.extend_from_slice(if it { b"true" } else { b"false" }))
            }),
            Values::Float(floats) => Strings::build(floats.len(), |row, out| {
                let float = Some(floats[row]).filter(|it| !it.is_nan());
                float.map(|it| out.extend_from_slice(zmij::Buffer::new().format(it).as_bytes()))
            }),
            Values::Exact(times) if from.is_temporal() => {
                let mut writer = TimeWriter::new(&self.zone);
                Strings::build(times.rows(), |row, out| {
                    let start = out.len();
                    writer.write(time_of(times.get(row)?), out);
                    if from == Type::Date {
                        out.truncate(start + memchr::memchr(b'T', &out[start..])?);
                    }
                    Some(())
                })
            }
            _ => {
                let numbers = values.numbers();
                Strings::build(numbers.rows(), |row, out| {
                    numbers.get(row).map(|it| Total::from(it).write(out))
                })
            }
        }
    }

    /// The start of each time's day.
    fn days<'a>(&self, times: &Numbers) -> Values<'a> {
        let days =
            Calendar::tumbling(Period::Days(1), self.zone.clone()).expect("a day is a valid size");
        let start = |time: Option<Number>| {
            Some(Number::new(days.window_at(time_of(time?)).start.into(), MILLIS))
        };
        Values::exact(times.iter().map(start).collect())
    }
}

/// Parses each text. One that is empty or only spaces is null, as in an input.
fn parse_each<T, C: FromIterator<Option<T>>>(
    strings: &Strings<'_>,
    column: Option<&str>,
    faults: &mut Vec<BadRow>,
    mut parse: impl FnMut(&[u8]) -> Result<T, Misfit>,
) -> C {
    let cell = |(row, text): (usize, Option<&[u8]>)| {
        let text = text.map(<[u8]>::trim_ascii).filter(|text| !text.is_empty())?;
        let refuse = |(why, hint): Misfit| {
            let place =
                column.map_or("an expression".to_owned(), |it| format!("column {}", quoted(it)));
            faults.push(BadRow::new(
                row,
                format!("has {} in {place}, which {why}", quoted(text)),
                hint,
            ));
        };
        parse(text).map_err(refuse).ok()
    };
    strings.iter().enumerate().map(cell).collect()
}

fn boolean(text: &[u8]) -> Result<bool, Misfit> {
    let is_among =
        |words: [&str; 5]| words.iter().any(|it| text.eq_ignore_ascii_case(it.as_bytes()));
    match (is_among(["true", "t", "yes", "y", "1"]), is_among(["false", "f", "no", "n", "0"])) {
        (false, false) => Err(("is neither true nor false".to_owned(), None)),
        (is_true, _) => Ok(is_true),
    }
}
