//! Writes integers and short decimals. Few branches depend on the number of digits, which in most
//! columns is hard to predict.

const EIGHT_DIGITS: u64 = 100_000_000;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// The eight digits of a `value` below 10⁸, from 0 to 9. The first is in the lowest byte.
#[inline(always)]
fn digits_of(value: u64) -> u64 {
    // Each step halves all lanes at once, and divides by multiplying.
    let fours = (value / 10_000) | ((value % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let pairs = hundreds | ((fours - hundreds * 100) << 16);
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | ((pairs - tens * 10) << 8)
}

/// Appends the first `length` of eight `digits`.
#[inline(always)]
fn write_digits(digits: u64, length: u32, out: &mut Vec<u8>) {
    let end = out.len() + length as usize;
    out.extend_from_slice(&(digits | ZEROS).to_le_bytes());
    out.truncate(end);
}

#[inline(always)]
pub(crate) fn write_integer(value: u64, out: &mut Vec<u8>) {
    if value >= EIGHT_DIGITS {
        return out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
    }
    let digits = digits_of(value);
    let zeros = (digits.trailing_zeros() / 8).min(7);
    write_digits(digits >> (8 * zeros), 8 - zeros, out);
}

/// Appends `units / 10^places` without trailing zeros. There are at most 8 `places`.
#[inline]
pub(super) fn write_decimal(units: i64, places: u32, out: &mut Vec<u8>) {
    if units < 0 {
        out.push(b'-');
    }
    let units = units.unsigned_abs();
    if places == 0 {
        return write_integer(units, out);
    }
    let fraction = if units < EIGHT_DIGITS && places < 8 {
        let (digits, whole) = (digits_of(units), 8 - places);
        let zeros = (digits.trailing_zeros() / 8).min(whole - 1);
        write_digits(digits >> (8 * zeros), whole - zeros, out);
        digits >> (8 * whole)
    } else {
        let one = 10_u64.pow(places);
        write_integer(units / one, out);
        digits_of(units % one) >> (8 * (8 - places))
    };
    if fraction != 0 {
        out.push(b'.');
        write_digits(fraction, 8 - fraction.leading_zeros() / 8, out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_those_of_the_standard_library() {
        let mut rng = fastrand::Rng::with_seed(1);
        let edges = (0..19).flat_map(|power| [-1, 0, 1].map(|off| 10_i64.pow(power) + off));
        let random = (0..5000).map(|_| rng.i64(..) >> rng.u32(..64));
        for units in edges.chain(random).chain([i64::MIN]) {
            for places in 0..=8 {
                let digits = format!("{:01$}", units.unsigned_abs(), places + 1);
                let (whole, fraction) = digits.split_at(digits.len() - places);
                let sign = if units < 0 { "-" } else { "" };
                let expected = format!("{sign}{whole}.{}", fraction.trim_end_matches('0'));
                let mut written = Vec::new();
                write_decimal(units, places as u32, &mut written);
                assert_eq!(str::from_utf8(&written), Ok(expected.trim_end_matches('.')));
            }
        }
    }
}
