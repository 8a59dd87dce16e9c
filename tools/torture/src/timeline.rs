//! Draws the claims and faults around a breach.

use svg::Document;
use svg::node::element::{Group, Line, Rectangle, Text, Title};

use crate::check::Breach;
use crate::history::{Attempt, Fault, History, Micros, SECOND, Spell};

const WIDTH: f64 = 1300.0;
const LEFT: f64 = 400.0;
const RIGHT: f64 = WIDTH - 20.0;
const TOP: f64 = 90.0;
const ROW: f64 = 18.0;
/// Beyond this many, the requests furthest from the breach are left out.
const MOST_REQUESTS: usize = 40;

const WAITING: &str = "#c8ccd2";
const HELD: &str = "#2f6fb5";
const FENCED: &str = "#2b9464";
const FAULT: &str = "#e39b2d";
const BREACH: &str = "#cc2936";

struct Row {
    label: String,
    is_culprit: bool,
    bars: Vec<Bar>,
}

struct Bar {
    from: Micros,
    to: Micros,
    colour: &'static str,
}

/// The stretch of the history that is drawn.
struct Window<'a> {
    history: &'a History,
    from: Micros,
    to: Micros,
}

/// Returns an SVG document with a row for each request and each fault near `breach`.
pub fn draw(history: &History, breach: &Breach) -> String {
    let window = Window {
        history,
        from: breach.at - 3 * history.ttl - SECOND,
        to: breach.at + history.ttl,
    };
    let mut rows = window.requests(breach);
    let faults = history
        .faults
        .iter()
        .filter(|spell| spell.touches(window.from, window.to));
    rows.extend(faults.map(fault_row));

    let bottom = TOP + ROW * rows.len() as f64;
    let mut document = Document::new()
        .set("viewBox", (0.0, 0.0, WIDTH, bottom + 20.0))
        .set("font-family", "sans-serif")
        .set("font-size", 12)
        .add(
            Rectangle::new()
                .set("width", "100%")
                .set("height", "100%")
                .set("fill", "white"),
        )
        .add(text(10.0, 22.0, breach.to_string()).set("font-weight", "bold"))
        .add(legend())
        .add(window.axis(bottom));
    for (place, row) in rows.iter().enumerate() {
        document = document.add(window.row(row, TOP + ROW * place as f64));
    }
    document
        .add(rule(window.x(breach.at), bottom, BREACH))
        .to_string()
}

impl Window<'_> {
    fn requests(&self, breach: &Breach) -> Vec<Row> {
        let concerned = |attempt: &&Attempt| match &breach.name {
            Some(name) => attempt.request.names.contains(name),
            None => attempt.commit_sent.is_some(),
        };
        let attempts = self.history.attempts.iter().filter(concerned);
        let mut rows: Vec<_> = attempts
            .map(|attempt| self.request_row(attempt, breach))
            .collect();
        rows.retain(|row| row.is_culprit || row.bars.iter().any(|bar| self.shows(bar)));
        rows.sort_by_key(|row| {
            let distances = row
                .bars
                .iter()
                .map(|bar| (bar.from - breach.at).max(breach.at - bar.to));
            (!row.is_culprit, distances.min())
        });
        rows.truncate(MOST_REQUESTS);
        rows.sort_by_key(|row| row.bars.first().map(|bar| bar.from));
        rows
    }

    fn request_row(&self, attempt: &Attempt, breach: &Breach) -> Row {
        let spans = [
            (
                Some(attempt.asked),
                attempt.answered().or(Some(self.to)),
                WAITING,
            ),
            (attempt.granted, Some(attempt.held_until()), HELD),
            (
                attempt.fence_sent,
                attempt.commit_sent.or(attempt.fence_sent),
                FENCED,
            ),
        ];
        let bars = spans.into_iter().filter_map(|(from, to, colour)| {
            Some(Bar {
                from: from?,
                to: to?,
                colour,
            })
        });
        let mut names = attempt.request.names.iter();
        let place = names.position(|name| Some(name) == breach.name.as_ref());
        let outcome = match attempt.tokens.get(place.unwrap_or(0)) {
            Some(token) if attempt.lost.is_some() => format!("{token}, lost"),
            Some(token) => token.to_string(),
            None => "no token".to_owned(),
        };
        Row {
            label: format!("{attempt}, {:?}, {outcome}", attempt.request.kind),
            is_culprit: breach.culprits.contains(&attempt.to_string()),
            bars: bars.filter(|bar| bar.from <= bar.to).collect(),
        }
    }

    fn shows(&self, bar: &Bar) -> bool {
        bar.from <= self.to && self.from <= bar.to
    }

    fn x(&self, at: Micros) -> f64 {
        let share = (at - self.from) as f64 / (self.to - self.from) as f64;
        LEFT + share.clamp(0.0, 1.0) * (RIGHT - LEFT)
    }

    fn axis(&self, bottom: f64) -> Group {
        let seconds = self.history.seconds(self.from).ceil() as i64
            ..=self.history.seconds(self.to).floor() as i64;
        seconds.fold(Group::new(), |axis, second| {
            let x = self.x(self.history.start + second * SECOND);
            let label = text(x, TOP - 10.0, format!("{second} s")).set("text-anchor", "middle");
            axis.add(rule(x, bottom, "#e6e6e6")).add(label)
        })
    }

    fn row(&self, row: &Row, y: f64) -> Group {
        let label = text(10.0, y + 12.0, &row.label)
            .set("fill", if row.is_culprit { BREACH } else { "black" });
        let bars = row.bars.iter().filter(|bar| self.shows(bar));
        bars.fold(Group::new().add(label), |group, bar| {
            let (from, to) = (self.history.seconds(bar.from), self.history.seconds(bar.to));
            let width = (self.x(bar.to) - self.x(bar.from)).max(1.5);
            let tooltip = Title::new(format!("{from:.6} s to {to:.6} s"));
            group.add(block(self.x(bar.from), y + 2.0, width, bar.colour).add(tooltip))
        })
    }
}

fn fault_row(spell: &Spell) -> Row {
    let label = match &spell.fault {
        Fault::Kill(process) => format!("{process}: kill"),
        Fault::Client { process, what } => format!("{process}: {what}"),
        Fault::Server(what) => format!("servers: {what}"),
        Fault::ClockStep(by) => format!("servers: clock steps by {:+} ms", by / 1000),
        Fault::LostCommits(what) => format!("servers: {what}, which loses commits"),
    };
    Row {
        label,
        is_culprit: false,
        bars: vec![Bar {
            from: spell.from,
            to: spell.to,
            colour: FAULT,
        }],
    }
}

fn legend() -> Group {
    let entries = [
        (WAITING, "waiting"),
        (HELD, "proven hold"),
        (FENCED, "fence to commit"),
        (FAULT, "fault"),
        (BREACH, "breach"),
    ];
    entries
        .into_iter()
        .zip(0..)
        .fold(Group::new(), |legend, ((colour, meaning), place)| {
            let x = 10.0 + 140.0 * f64::from(place);
            legend
                .add(block(x, 36.0, 14.0, colour))
                .add(text(x + 20.0, 47.0, meaning))
        })
}

fn text(x: f64, y: f64, content: impl Into<String>) -> Text {
    Text::new(content).set("x", x).set("y", y)
}

fn block(x: f64, y: f64, width: f64, colour: &str) -> Rectangle {
    Rectangle::new()
        .set("x", x)
        .set("y", y)
        .set("width", width)
        .set("height", ROW - 5.0)
        .set("fill", colour)
}

fn rule(x: f64, bottom: f64, colour: &str) -> Line {
    Line::new()
        .set("x1", x)
        .set("x2", x)
        .set("y1", TOP - 5.0)
        .set("y2", bottom)
        .set("stroke", colour)
}
