//! Amounts of money: a number with a currency sign before or after it, and negative in brackets.

use super::{DecimalMark, Number, NumberError};

/// The currency signs that are one character, besides Unicode's block of them.
const SYMBOLS: &str = "$¢£¥֏৳฿៛﷼＄￡￥￦円元원";
/// The currency signs that are words. Other letters beside a number are more likely a unit.
const WORDS: &str = "AED AUD BRL CAD CHF CNY CZK DKK EUR GBP HKD HUF ILS INR JPY KRW MXN NOK NZD \
    PLN RON RUB SEK SGD TRY USD ZAR Fr. Ft Kč RM Rp Rs Rs. kr kr. lei zł";
/// The signs that, before a number, come with a decimal point nearly everywhere.
const WITH_POINT: [&str; 7] = ["$", "US$", "£", "¥", "￥", "₹", "₩"];

/// An amount, taken apart.
struct Amount<'a> {
    /// Empty if there is none.
    currency: &'a str,
    is_prefix: bool,
    is_negative: bool,
    digits: &'a str,
}

impl<'a> Amount<'a> {
    fn of(cell: &'a [u8]) -> Option<Self> {
        let text = str::from_utf8(cell).ok()?;
        let first = text.find(|it: char| it.is_ascii_digit())?;
        let end = text.rfind(|it: char| it.is_ascii_digit())? + 1;
        // The point of `$.50` belongs to the number, and that of `Rs.50` to the sign.
        let is_fraction =
            text[..first].strip_suffix('.').is_some_and(|it| !it.ends_with(char::is_alphabetic));
        let start = first - usize::from(is_fraction);
        let is_mark = |it: char| it.is_whitespace() || "()+-\u{2212}".contains(it);
        let marks = |text: &str| text.replace(|it: char| !is_mark(it) || it.is_whitespace(), "");
        let (before, after) = (&text[..start], &text[end..]);
        let is_negative = match (marks(before).as_str(), marks(after).as_str()) {
            ("" | "+", "") => false,
            ("-" | "\u{2212}", "") | ("(", ")") => true,
            _ => return None,
        };
        let (currency, is_prefix) = match [before, after].map(|it| it.trim_matches(is_mark)) {
            ["", after] => (after, false),
            [before, ""] => (before, true),
            _ => return None,
        };
        let amount = Self { currency, is_prefix, is_negative, digits: &text[start..end] };
        (currency.is_empty() || is_currency(currency)).then_some(amount)
    }
}

fn is_currency(sign: &str) -> bool {
    // A country may come before a symbol, as in `US$` and `R$`.
    let symbol = sign.trim_start_matches(|it: char| it.is_ascii_uppercase());
    let is_symbol = |it| SYMBOLS.contains(it) || ('\u{20a0}'..='\u{20cf}').contains(&it);
    (sign.len() - symbol.len() <= 3 && symbol.parse().is_ok_and(is_symbol))
        || WORDS.split(' ').any(|word| word == sign)
}

/// How the numbers of one column are written, as its first cells show.
#[derive(Clone, Debug, Default)]
pub(crate) struct Notation {
    pub(crate) mark: DecimalMark,
    /// The one currency sign that a cell may have. It is empty if the first cells have none.
    pub(crate) currency: String,
}

/// Why a cell is not an amount of its column.
#[derive(Debug, thiserror::Error)]
pub(crate) enum AmountError {
    #[error(transparent)]
    Number(#[from] NumberError),
    #[error("is in {0}, and the first rows are in {1}")]
    OtherCurrency(String, String),
    #[error("is in {0}, and the first rows have no currency sign")]
    FirstCurrency(String),
}

impl Notation {
    /// Infers what the `given` mark leaves open from the first `cells` of a column. Set
    /// `comma_is_likely` for a file whose separator is the semicolon.
    pub(crate) fn seen_in<'a>(
        cells: impl Iterator<Item = &'a [u8]> + Clone,
        given: DecimalMark,
        comma_is_likely: bool,
    ) -> Self {
        let is_plain = |cell: &[u8]| cell.iter().all(|byte| b"0123456789.,-".contains(byte));
        let amount = |cell: &'a [u8]| (!is_plain(cell)).then(|| Amount::of(cell)).flatten();
        let first = cells.clone().filter_map(amount).find(|it| !it.currency.is_empty());
        let point_is_likely = !comma_is_likely
            && first.as_ref().is_some_and(|it| it.is_prefix && WITH_POINT.contains(&it.currency));
        let comma_is_likely = comma_is_likely || (first.is_some() && !point_is_likely);
        let digits = cells.map(|cell| amount(cell).map_or(cell, |it| it.digits.as_bytes()));
        let mark = match given {
            DecimalMark::Unknown => match DecimalMark::seen_in(digits, comma_is_likely) {
                DecimalMark::Unknown if point_is_likely => DecimalMark::Point,
                seen => seen,
            },
            given => given,
        };
        Self { mark, currency: first.map_or("", |it| it.currency).to_owned() }
    }
}

impl Number {
    /// Reads an amount that has no currency sign, or else the sign `currency`.
    pub(crate) fn parse_amount(
        text: &[u8],
        mark: DecimalMark,
        currency: &str,
    ) -> Result<Self, AmountError> {
        // The fast path, for plain numbers and the usual `$12.50`.
        match Self::parse(text.strip_prefix(currency.as_bytes()).unwrap_or(text), mark) {
            Err(NumberError::Malformed) => {}
            result => return Ok(result?),
        }
        let amount = Amount::of(text).ok_or(NumberError::Malformed)?;
        let (units, scale) = Self::parse(amount.digits.as_bytes(), mark)?.parts();
        match amount.currency {
            sign if sign.is_empty() || sign == currency => {
                Ok(Self::new(if amount.is_negative { -units } else { units }, scale))
            }
            sign if currency.is_empty() => Err(AmountError::FirstCurrency(sign.to_owned())),
            sign => Err(AmountError::OtherCurrency(sign.to_owned(), currency.to_owned())),
        }
    }
}
