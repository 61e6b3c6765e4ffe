//! Figures, goals and verdicts, as a Markdown table and as JSON.

use std::fmt;

use serde::Serialize;

use crate::Options;

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "unit", content = "value", rename_all = "camelCase")]
pub enum Figure {
    Milliseconds(f64),
    PerSecond(f64),
    Mebibytes(f64),
    Count(f64),
    Times(f64),
}

impl Figure {
    fn parts(self) -> (f64, &'static str) {
        match self {
            Self::Milliseconds(value) => (value, " ms"),
            Self::PerSecond(value) => (value, "/s"),
            Self::Mebibytes(value) => (value, " MiB"),
            Self::Count(value) => (value, ""),
            Self::Times(value) => (value, "x"),
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parts() {
            (value, unit @ "") | (value @ 100.0.., unit) => {
                write!(f, "{}{unit}", grouped(value.round() as usize))
            }
            (value @ 10.0.., unit) => write!(f, "{value:.1}{unit}"),
            (value @ 1.0.., unit) => write!(f, "{value:.2}{unit}"),
            (value, unit) => write!(f, "{value:.3}{unit}"),
        }
    }
}

/// Formats a number with commas between the thousands.
pub fn grouped(number: usize) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}

/// A bound on the ratio to the baseline or, where there is none, on the figure itself.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Goal {
    AtMost(f64),
    AtLeast(f64),
}

#[derive(Serialize)]
pub struct Finding {
    measure: String,
    rouse: Figure,
    baseline: Option<Baseline>,
    goal: Option<Goal>,
}

#[derive(Serialize)]
struct Baseline {
    name: String,
    /// `None` if the baseline's program is not installed.
    figure: Option<Figure>,
}

impl Finding {
    pub fn new(measure: impl Into<String>, rouse: Figure) -> Self {
        Self { measure: measure.into(), rouse, baseline: None, goal: None }
    }

    pub fn against(self, name: impl Into<String>, figure: impl Into<Option<Figure>>) -> Self {
        Self { baseline: Some(Baseline { name: name.into(), figure: figure.into() }), ..self }
    }

    pub fn goal(self, goal: Goal) -> Self {
        Self { goal: Some(goal), ..self }
    }

    fn ratio(&self) -> Option<f64> {
        Some(self.rouse.parts().0 / self.baseline.as_ref()?.figure?.parts().0)
    }

    fn verdict(&self, quick: bool) -> &'static str {
        let judged =
            if self.baseline.is_some() { self.ratio() } else { Some(self.rouse.parts().0) };
        match (self.goal, judged) {
            (None, _) => "",
            (_, None) => "skipped",
            _ if quick => "not judged",
            (Some(Goal::AtMost(bound)), Some(value)) if value <= bound => "met",
            (Some(Goal::AtLeast(bound)), Some(value)) if value >= bound => "met",
            _ => "MISSED",
        }
    }
}

#[derive(Serialize)]
struct Line {
    row: &'static str,
    #[serde(flatten)]
    finding: Finding,
    ratio: Option<f64>,
    verdict: &'static str,
}

impl Line {
    fn cells(&self) -> [String; 7] {
        let Finding { measure, rouse, baseline, goal } = &self.finding;
        let unit = if baseline.is_some() { "x" } else { rouse.parts().1 };
        let goal = goal.map(|goal| match goal {
            Goal::AtMost(bound) => format!("≤ {bound}{unit}"),
            Goal::AtLeast(bound) => format!("≥ {bound}{unit}"),
        });
        let baseline = baseline.as_ref().map(|Baseline { name, figure }| match figure {
            Some(figure) => format!("{name}: {figure}"),
            None => format!("{name} is not installed"),
        });
        [
            self.row.into(),
            measure.clone(),
            rouse.to_string(),
            baseline.unwrap_or_default(),
            self.ratio.map(|ratio| Figure::Times(ratio).to_string()).unwrap_or_default(),
            goal.unwrap_or_default(),
            self.verdict.into(),
        ]
    }
}

#[derive(Serialize)]
pub struct Report {
    version: &'static str,
    at: jiff::Timestamp,
    machine: String,
    quick: bool,
    lines: Vec<Line>,
}

impl Report {
    pub fn new(options: &Options) -> Self {
        let read = |path| std::fs::read_to_string(path).unwrap_or_default();
        let cpus = read("/proc/cpuinfo");
        let cpu = cpus.lines().find_map(|line| line.strip_prefix("model name\t: "));
        let machine = format!(
            "{} cores of {}, Linux {}, load {} at the start",
            std::thread::available_parallelism().map_or(1, usize::from),
            cpu.unwrap_or(std::env::consts::ARCH),
            read("/proc/sys/kernel/osrelease").trim(),
            read("/proc/loadavg").split(' ').next().unwrap_or_default(),
        );
        let (version, at) = (env!("CARGO_PKG_VERSION"), jiff::Timestamp::now());
        Self { version, at, machine, quick: options.quick, lines: Vec::new() }
    }

    pub fn add(&mut self, row: &'static str, findings: Vec<Finding>) {
        for finding in findings {
            let (ratio, verdict) = (finding.ratio(), finding.verdict(self.quick));
            self.lines.push(Line { row, finding, ratio, verdict });
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let head = ["Row", "Measure", "Rouse", "Baseline", "Ratio", "Goal", "Verdict"];
        let mut rows = vec![head.map(String::from)];
        rows.extend(self.lines.iter().map(Line::cells));
        let widths: [usize; 7] = std::array::from_fn(|column| {
            rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default()
        });
        rows.insert(1, widths.map(|width| "-".repeat(width)));
        for row in rows {
            row.iter().zip(widths).try_for_each(|(cell, width)| write!(f, "| {cell:width$} "))?;
            writeln!(f, "|")?;
        }
        write!(f, "\nRouse {} on {}.", self.version, self.machine)
    }
}
