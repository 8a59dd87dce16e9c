//! Durations as people type and read them.

use std::time::Duration;

use jiff::fmt::friendly::{FractionalUnit, SpanPrinter};
use jiff::{RoundMode, SignedDuration, Span, SpanRelativeTo, SpanRound, Unit};

/// The longest that the library takes. It also keeps arithmetic on deadlines far from overflow.
const DECADE: Duration = Duration::from_secs(3650 * 24 * 3600);

pub fn parse(text: &str) -> Result<Duration, &'static str> {
    let duration = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => text
            .parse::<Span>()
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .and_then(Duration::try_from)
            .ok(),
    };
    match duration {
        Some(duration) if duration <= DECADE => Ok(duration),
        Some(_) => Err("that is more than ten years"),
        None => Err("write a duration as 500ms, 30s, 10m, 1h30m, 2d, or a number of seconds"),
    }
}

pub fn positive(text: &str) -> Result<Duration, &'static str> {
    match parse(text)? {
        Duration::ZERO => Err("it must be more than zero"),
        duration => Ok(duration),
    }
}

/// In whole seconds, such as `1h 2m 3s`.
pub fn show(duration: Duration) -> String {
    let seconds = i64::try_from(duration.as_secs()).unwrap_or(i64::MAX);
    format!("{:#}", SignedDuration::from_secs(seconds))
}

/// As exact as its size calls for, such as `12ms`, `2.5s`, `3m 4s` or `30d 2h`.
pub fn brief(duration: Duration) -> String {
    let (smallest, increment, fraction) = match duration.as_secs() {
        0 => (Unit::Millisecond, 1, None),
        1..60 => (Unit::Millisecond, 100, Some(FractionalUnit::Second)),
        60..3600 => (Unit::Second, 1, None),
        3600..86_400 => (Unit::Minute, 1, None),
        _ => (Unit::Hour, 1, None),
    };
    let rounding = SpanRound::new()
        .largest(Unit::Day)
        .days_are_24_hours()
        .smallest(smallest)
        .increment(increment)
        .mode(RoundMode::Trunc);
    let printer = SpanPrinter::new().fractional(fraction);
    Span::try_from(duration)
        .and_then(|span| span.round(rounding))
        .map_or_else(|_| show(duration), |span| printer.span_to_string(&span))
}

/// To the microsecond. `as_secs_f64` rounds twice, and so prints some with sixteen decimals.
pub fn seconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1e6
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_documented_form_is_read() {
        for (text, millis) in [
            ("500ms", 500),
            ("30s", 30_000),
            ("10m", 600_000),
            ("1h30m", 5_400_000),
            ("25h", 90_000_000),
            ("1d", 86_400_000),
            ("30d", 2_592_000_000),
            ("2d", 172_800_000),
            ("2.5", 2_500),
            (".5", 500),
            ("1.5s", 1_500),
            ("0", 0),
        ] {
            assert_eq!(parse(text), Ok(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn negative_vague_and_absurd_durations_are_refused() {
        for text in [
            "", "soon", "-1", "-5s", "5s ago", "1mo", "1y", "nan", "inf", "1e30", "99999d",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_brief_duration_keeps_what_matters_at_its_size() {
        for (exact, shown) in [
            ("0", "0s"),
            ("0.0129", "12ms"),
            ("2.59", "2.5s"),
            ("59.99", "59.9s"),
            ("184.7", "3m 4s"),
            ("2h 3m 4s", "2h 3m"),
            ("25h 59m", "1d 1h"),
            ("30d", "30d"),
        ] {
            assert_eq!(brief(parse(exact).unwrap()), shown);
        }
        assert_eq!(brief(Duration::MAX), show(Duration::MAX));
    }

    #[test]
    fn what_is_shown_can_be_typed() {
        let duration = Duration::from_secs(3723);
        assert_eq!(show(duration), "1h 2m 3s");
        assert_eq!(parse(&show(duration)), Ok(duration));
    }
}
