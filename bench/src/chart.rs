//! The sweep as an SVG: one log-log panel of time against size for each algorithm, on shared axes.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use crate::Result;
use crate::report::{self, Line};
use crate::rows::SWEEP_PREFIX;

/// A line's name, and the attributes that tell it apart by dash as well as by colour.
/// The background is transparent, so every colour is a mid tone that shows on white and on black.
const SERIES: [(&str, &str); 3] = [
    ("Thrust", r##"stroke="#3987e5" stroke-width="1.8" stroke-dasharray="6 3""##),
    ("CUB", r##"stroke="#199e70" stroke-width="1.8" stroke-dasharray="2 2""##),
    ("devvec", r##"stroke="#e2622b" stroke-width="2.4""##),
];
pub(crate) const INK: &str = "#777f89";

const COLUMNS: usize = 3;
const HEADER_HEIGHT: f64 = 56.0;
const CELL: (f64, f64) = (300.0, 250.0);
const PLOT: (f64, f64) = (228.0, 180.0);
const PLOT_ORIGIN: (f64, f64) = (56.0, 26.0);

/// Microseconds by size, for each of `SERIES`.
type Lines = [BTreeMap<usize, f64>; 3];

#[derive(Default)]
struct Sweep<'a> {
    machine: &'a str,
    panels: Vec<(&'a str, Lines)>,
}

/// Draws the sweep rows of a CSV that the benchmark wrote. Wrong and failed rows are left out.
pub fn render(csv: &str) -> Result<String> {
    let sweep = parse(csv)?;
    let points = || sweep.panels.iter().flat_map(|(_, lines)| lines).flatten();
    let sizes = Axis::spanning(points().map(|(&n, _)| (n as f64).log2()));
    let times = Axis::spanning(points().map(|(_, time)| time.log10()));
    let width = CELL.0 * COLUMNS as f64;
    let height = HEADER_HEIGHT + CELL.1 * sweep.panels.len().div_ceil(COLUMNS) as f64;

    let mut svg = String::new();
    write!(svg, r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" "#)?;
    writeln!(svg, r#"font-family="sans-serif" font-size="12" fill="{INK}">"#)?;
    draw_header(&mut svg, sweep.machine)?;
    for (index, (title, lines)) in sweep.panels.iter().enumerate() {
        let x = CELL.0 * (index % COLUMNS) as f64 + PLOT_ORIGIN.0;
        let y = CELL.1 * (index / COLUMNS) as f64 + PLOT_ORIGIN.1 + HEADER_HEIGHT;
        writeln!(svg, r#"<g transform="translate({x} {y})">"#)?;
        writeln!(svg, r#"<text y="-10" font-size="14" font-weight="bold">{}</text>"#, escape(title))?;
        draw_axes(&mut svg, sizes, times)?;
        draw_lines(&mut svg, lines, sizes, times)?;
        writeln!(svg, "</g>")?;
    }
    Ok(svg + "</svg>\n")
}

fn parse(csv: &str) -> Result<Sweep<'_>> {
    let mut sweep = Sweep::default();
    for Line { row, n, baseline, ours, theirs, machine, .. } in report::parse(csv)? {
        let Some(title) = row.strip_prefix(SWEEP_PREFIX) else { continue };
        sweep.machine = machine;
        let panel = sweep.panels.iter().position(|&(known, _)| known == title).unwrap_or_else(|| {
            sweep.panels.push((title, Lines::default()));
            sweep.panels.len() - 1
        });
        let library = baseline.split('/').next().unwrap_or(baseline);
        for (name, time) in [("devvec", ours), (library, theirs)] {
            if !time.is_normal() {
                return Err(format!("{row} at {n} has the time {time}").into());
            }
            if let Some(series) = SERIES.iter().position(|(known, _)| known.eq_ignore_ascii_case(name)) {
                sweep.panels[panel].1[series].insert(n, time);
            }
        }
    }
    if sweep.panels.is_empty() {
        return Err("the CSV has no sweep rows: write it with --sweep".into());
    }
    Ok(sweep)
}

/// A range of exponents.
#[derive(Clone, Copy)]
struct Axis {
    low: i32,
    high: i32,
}

impl Axis {
    fn spanning(exponents: impl Iterator<Item = f64>) -> Self {
        let (low, high) = exponents.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let low = low.floor() as i32;
        Self { low, high: (high.ceil() as i32).max(low + 1) }
    }

    fn fraction(self, exponent: f64) -> f64 {
        (exponent - f64::from(self.low)) / f64::from(self.high - self.low)
    }
}

fn draw_header(svg: &mut String, machine: &str) -> fmt::Result {
    let caption = format!("Time of the whole call against the number of u32 items; lower is better. {machine}");
    writeln!(svg, r#"<text x="8" y="18" font-size="14">{}</text>"#, escape(&caption))?;
    for (x, (name, stroke)) in (8..).step_by(110).zip(SERIES.iter().rev()) {
        writeln!(svg, r#"<path d="M{x} 38h28" {stroke}/><text x="{}" y="42" font-size="14">{name}</text>"#, x + 34)?;
    }
    Ok(())
}

fn draw_axes(svg: &mut String, sizes: Axis, times: Axis) -> fmt::Result {
    let (width, height) = PLOT;
    let grid = format!(r#"stroke="{INK}" stroke-opacity="0.3""#);
    for exponent in times.low..=times.high {
        let y = height * (1.0 - times.fraction(exponent.into()));
        let unit = (exponent / 3).clamp(0, 2);
        let label = format!("{} {}", 10f64.powi(exponent - 3 * unit), ["µs", "ms", "s"][unit as usize]);
        writeln!(svg, r#"<path d="M0 {y:.1}h{width}" {grid}/>"#)?;
        writeln!(svg, r#"<text x="-6" y="{y:.1}" dy="4" text-anchor="end">{label}</text>"#)?;
    }
    for exponent in (sizes.low..=sizes.high).step_by(5) {
        let (x, y) = (width * sizes.fraction(exponent.into()), height + 20.0);
        writeln!(svg, r#"<path d="M{x:.1} 0v{height}" {grid}/>"#)?;
        write!(svg, r#"<text x="{x:.1}" y="{y}" text-anchor="middle">"#)?;
        writeln!(svg, r#"2<tspan dy="-5" font-size="10">{exponent}</tspan></text>"#)?;
    }
    Ok(())
}

fn draw_lines(svg: &mut String, lines: &Lines, sizes: Axis, times: Axis) -> fmt::Result {
    for ((_, stroke), line) in SERIES.iter().zip(lines) {
        write!(svg, r#"<polyline fill="none" stroke-linejoin="round" {stroke} points=""#)?;
        for (&n, time) in line {
            let (x, y) = (sizes.fraction((n as f64).log2()), 1.0 - times.fraction(time.log10()));
            write!(svg, "{:.1},{:.1} ", PLOT.0 * x, PLOT.1 * y)?;
        }
        writeln!(svg, r#""/>"#)?;
    }
    Ok(())
}

pub(crate) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::CSV_HEADER;

    #[test]
    fn only_right_sweep_rows_are_drawn() {
        let csv = format!(
            "{CSV_HEADER}\n\
             sweep/sum,1024,cub/sum-wall,5.0,9.0,1.8,,right,\"Card, CCCL 3\"\n\
             sweep/sum,4096,cub/sum-wall,,9.0,,,FAILED,\"Card, CCCL 3\"\n\
             sum,1024,cub/sum-u32,5.0,9.0,1.8,1.00,met,\"Card, CCCL 3\"\n"
        );
        let sweep = parse(&csv).unwrap();
        assert_eq!(sweep.machine, "Card, CCCL 3");
        assert_eq!(sweep.panels, [("sum", [[].into(), [(1024, 9.0)].into(), [(1024, 5.0)].into()])]);
        assert!(!render(&csv).unwrap().contains("NaN"));
        assert!(render(CSV_HEADER).is_err());
    }
}
