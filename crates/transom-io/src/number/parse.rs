use super::Number;
use crate::Hint;

/// What is known about a column's decimal mark.
///
/// The mark decides only ambiguous numbers such as `1,234` and `1.234`. A number such as `1,5` or
/// `1.234,5` has one reading, which must not contradict a mark that the user gave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DecimalMark {
    /// Nothing is known: `1.234` is a fraction, and `1,234` is refused.
    #[default]
    Unknown,
    /// Other cells have a decimal comma: `1,234` is a fraction, and `1.234` is refused.
    SeenComma,
    /// Other cells may have points between thousands: both `1,234` and `1.234` are refused.
    Doubtful,
    /// The user chose the point: `1,234` is 1234.
    Point,
    /// The user chose the comma: `1.234` is 1234.
    Comma,
}

/// Why a text is not a [`Number`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NumberError {
    /// The text is not a number in any notation.
    #[error("is not a number")]
    Malformed,
    /// The comma or point may be a decimal mark or a thousands separator.
    #[error("may be a fraction or have a thousands separator")]
    Ambiguous,
    /// The decimal mark is not the one that the user chose.
    #[error("does not fit the decimal mark that was given")]
    OtherMark,
    /// The number has too many digits, or too large an exponent, to be stored exactly.
    #[error("has more than 38 digits, or is beyond the range of a float")]
    TooLong,
}

impl NumberError {
    /// The option that helps, if any does.
    pub fn hint(&self) -> Option<Hint> {
        match self {
            Self::Malformed => Some(Hint::Null),
            Self::Ambiguous | Self::OtherMark => Some(Hint::DecimalMark),
            Self::TooLong => None,
        }
    }
}

impl DecimalMark {
    /// Infers the mark from the first `cells` of a column. Set `comma_is_likely` for a file whose
    /// separator is the semicolon.
    pub(super) fn seen_in<'a>(
        cells: impl Iterator<Item = &'a [u8]>,
        comma_is_likely: bool,
    ) -> Self {
        let reads = |cell, mark| Number::parse(cell, mark).is_ok();
        let (mut comma, mut point, mut either) = (false, false, false);
        for cell in cells.filter(|cell| cell.contains(&b',') || cell.contains(&b'.')) {
            let (as_comma, as_point) = (reads(cell, Self::Comma), reads(cell, Self::Point));
            comma |= as_comma && !as_point;
            point |= as_point && !as_comma;
            either |= as_point && as_comma;
        }
        match (comma, point) {
            (true, false) => Self::SeenComma,
            (true, true) => Self::Doubtful,
            (false, false) if either && comma_is_likely => Self::Doubtful,
            (false, _) => Self::Unknown,
        }
    }
}

impl Number {
    /// Reads an integer or a decimal, with an optional exponent and thousands separators.
    #[inline(always)]
    pub fn parse(text: &[u8], mark: DecimalMark) -> Result<Self, NumberError> {
        let point_is_plain = matches!(mark, DecimalMark::Unknown | DecimalMark::Point);
        match parse_plain(text) {
            Some((units, scale)) if scale == 0 || point_is_plain => Ok(Self::new(units, scale)),
            _ => parse_general(text, mark),
        }
    }
}

/// Parses the first `length` of eight bytes, if they are one to eight digits. No branch depends on
/// the length, which in most columns is hard to predict.
#[inline(always)]
pub(crate) fn short_integer(bytes: [u8; 8], length: usize) -> Option<i64> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let unused = 8_usize.checked_sub(length).filter(|&unused| unused < 8)?;
    let digits = (u64::from_le_bytes(bytes) ^ (ONES * u64::from(b'0'))) << (8 * unused);
    if (digits | digits.wrapping_add(ONES * 6)) & (ONES * 0xf0) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some(((fours & 0xffff) * 10_000 + (fours >> 32)) as i64)
}

/// The fast path, for an optional minus sign, up to 19 digits and an optional point. Returns the
/// units and the scale.
#[inline(always)]
fn parse_plain(text: &[u8]) -> Option<(i128, i16)> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let (whole, fraction) = match digits.iter().position(|&byte| byte == b'.') {
        Some(point) if point + 1 == digits.len() => return None,
        Some(point) => (&digits[..point], &digits[point + 1..]),
        None => (digits, &[][..]),
    };
    if !(1..=19).contains(&(whole.len() + fraction.len())) {
        return None;
    }
    let append = |mut units: u64, digits: &[u8]| {
        let (eights, rest) = digits.as_chunks();
        for &eight in eights {
            units = units * 100_000_000 + short_integer(eight, 8)? as u64;
        }
        rest.iter().try_fold(units, |units, byte| {
            byte.is_ascii_digit().then(|| units * 10 + u64::from(byte - b'0'))
        })
    };
    let units = i128::from(append(append(0, whole)?, fraction)?);
    Some((if digits.len() < text.len() { -units } else { units }, fraction.len() as i16))
}

/// The general path, for exponents, decimal commas and thousands separators.
fn parse_general(text: &[u8], mark: DecimalMark) -> Result<Number, NumberError> {
    let text = str::from_utf8(text).map_err(|_| NumberError::Malformed)?.trim();
    let (negative, text) = match text.strip_prefix(['-', '\u{2212}']) {
        Some(rest) => (true, rest),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    };
    let (digits, exponent) = match text.split_once(['e', 'E']) {
        Some((digits, exponent)) => {
            (digits, exponent.parse::<i32>().map_err(|_| NumberError::Malformed)?)
        }
        None => (text, 0),
    };
    let (whole, fraction) = match (split(digits, '.'), split(digits, ','), mark) {
        (None, None, _) => return Err(NumberError::Malformed),
        (point, _, DecimalMark::Point) => point.ok_or(NumberError::OtherMark)?,
        (_, comma, DecimalMark::Comma) => comma.ok_or(NumberError::OtherMark)?,
        (Some(only), None, _) | (None, Some(only), _) => only,
        (Some(point), Some(comma), _) if point == comma => point,
        (Some(point), _, DecimalMark::Unknown) if !point.1.is_empty() => point,
        (_, Some(comma), DecimalMark::SeenComma) if !comma.1.is_empty() => comma,
        _ => return Err(NumberError::Ambiguous),
    };
    let fraction = fraction.trim_end_matches('0');
    let mut digits = whole.bytes().chain(fraction.bytes()).filter(u8::is_ascii_digit);
    let units = digits.try_fold(0_i128, |units, digit| {
        (units < 10_i128.pow(37)).then(|| units * 10 + i128::from(digit - b'0'))
    });
    let scale = fraction.len() as i64 - i64::from(exponent);
    let units =
        units.filter(|_| scale.abs() <= Number::MAX_SCALE.into()).ok_or(NumberError::TooLong)?;
    let number = Number::new(if negative { -units } else { units }, scale as i16);
    (scale >= 0 || number.to_f64().is_finite()).then_some(number).ok_or(NumberError::TooLong)
}

/// The whole part and the fraction, if `digits` is a number with `mark` as its decimal mark.
fn split(digits: &str, mark: char) -> Option<(&str, &str)> {
    let all_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    let grouped = || {
        let separator = whole.chars().find(|c| ".,' \u{a0}\u{202f}\u{2019}".contains(*c))?;
        let mut groups = whole.split(separator);
        let first = groups.next()?;
        let leads = matches!(first.len(), 1..=3) && all_digits(first) && !first.starts_with('0');
        Some(leads && groups.all(|group| group.len() == 3 && all_digits(group)))
    };
    let valid = all_digits(fraction) && (all_digits(whole) || grouped() == Some(true));
    (valid && whole.len() + fraction.len() > 0).then_some((whole, fraction))
}
