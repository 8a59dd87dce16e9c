//! Durations as people type and read them.

use std::time::Duration;

use jiff::{SignedDuration, Span, SpanRelativeTo};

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
    fn what_is_shown_can_be_typed() {
        let duration = Duration::from_secs(3723);
        assert_eq!(show(duration), "1h 2m 3s");
        assert_eq!(parse(&show(duration)), Ok(duration));
    }
}
