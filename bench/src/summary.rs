//! The generated rows by family: the report's closing table, and the manual's table and chart.

use std::fmt::Write;

use crate::chart::{INK, escape};
use crate::report::{Line, short_size};
use crate::rows::FUNCTION_PREFIX;
use crate::{Result, catalog};

/// The worst rows of each family that the report names.
const WORST: usize = 3;

/// The colours of the first and second run. They are mid tones that show on white and on black.
const COLOURS: [&str; 2] = ["#e2622b", "#3987e5"];

/// The ratios at the two ends of the chart, as powers of two. A bar that passes an end is cut off there.
const SCALE: (i32, i32) = (-2, 6);

/// One family's rows in one run, from the lowest ratio to the highest.
struct Family<'a> {
    name: &'static str,
    lines: Vec<&'a Line<'a>>,
}

impl Family<'_> {
    fn mean(&self) -> f64 {
        geometric_mean(self.lines.iter().map(|line| line.ratio))
    }

    fn range(&self) -> (f64, f64) {
        (self.lines[0].ratio, self.lines[self.lines.len() - 1].ratio)
    }

    /// The mean and the range, as two cells of a table.
    fn cells(&self) -> String {
        let (least, greatest) = self.range();
        format!("{} | {} to {}", rounded(self.mean()), rounded(least), rounded(greatest))
    }
}

/// A ratio to about three digits.
pub(crate) fn rounded(ratio: f64) -> String {
    format!("{ratio:.*}", usize::from(ratio < 100.0) + usize::from(ratio < 10.0))
}

fn geometric_mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    (ratios.map(f64::ln).sum::<f64>() / count).exp()
}

/// The families that a run has rows of.
fn families<'a>(run: &'a [Line<'a>]) -> Vec<Family<'a>> {
    let family = |name| {
        let is_member = |line: &&Line| line.row.split_once('/').is_some_and(|(family, _)| family == name);
        let mut lines: Vec<&Line> = run.iter().filter(is_member).collect();
        lines.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));
        Family { name, lines }
    };
    catalog::families().map(family).filter(|family| !family.lines.is_empty()).collect()
}

/// The mean in which each family counts once.
fn overall(families: &[Family]) -> f64 {
    geometric_mean(families.iter().map(Family::mean))
}

/// The card of a run, without its maker and its form.
pub(crate) fn card<'a>(run: &[Line<'a>]) -> &'a str {
    let machine = run.first().map_or("", |line| line.machine).split(',').next().unwrap_or_default();
    machine.split(' ').find(|word| word.contains(|letter: char| letter.is_ascii_digit())).unwrap_or(machine)
}

/// The end of a run's report: the means of its generated rows and of its float functions, if it had any.
pub fn closing(run: &[Line]) -> String {
    let functions = run.iter().filter(|line| line.row.starts_with(FUNCTION_PREFIX));
    let mean = match Vec::from_iter(functions.map(|line| line.ratio)) {
        ratios if ratios.is_empty() => String::new(),
        ratios => format!("\nGeometric mean of the float functions: {:.3}\n", geometric_mean(ratios.into_iter())),
    };
    family_table(run) + &mean
}

fn family_table(run: &[Line]) -> String {
    let families = families(run);
    if families.is_empty() {
        return String::new();
    }
    let mut text = format!("\n| Family | Rows | Below {} | Mean | Range | Worst |\n", catalog::LEVEL);
    text += "|---|--:|--:|--:|--:|---|\n";
    for family in &families {
        let behind = family.lines.iter().filter(|line| line.ratio < catalog::LEVEL).count();
        let named = |line: &&Line| {
            format!("{:.2} {} at {}", line.ratio, &line.row[family.name.len() + 1..], short_size(line.n))
        };
        let worst = family.lines.iter().take(WORST).map(named).collect::<Vec<_>>().join("; ");
        text += &format!("| {} | {} | {behind} | {} | {worst} |\n", family.name, family.lines.len(), family.cells());
    }
    text + &format!("\nGeometric mean, each family counted once: {:.3}\n", overall(&families))
}

/// The families of each run, which must be the same ones.
fn side_by_side<'a>(runs: &'a [Vec<Line<'a>>]) -> Result<Vec<Vec<Family<'a>>>> {
    let all: Vec<Vec<Family>> = runs.iter().map(|run| families(run)).collect();
    let names = |families: &[Family]| families.iter().map(|family| family.name).collect::<Vec<_>>();
    if !(1..=COLOURS.len()).contains(&all.len()) || all[0].is_empty() || names(&all[0]) != names(&all[all.len() - 1]) {
        return Err("a summary needs one run or two, with generated rows of the same families".into());
    }
    Ok(all)
}

/// Each family's mean and range in each run, in Markdown.
pub fn table(runs: &[Vec<Line>]) -> Result<String> {
    let all = side_by_side(runs)?;
    let headings: String = runs.iter().map(|run| format!(" {}, mean | Range |", card(run))).collect();
    let mut text = format!("| Family | Rows |{headings}\n|---|--:|{}\n", "--:|--:|".repeat(runs.len()));
    for (index, family) in all[0].iter().enumerate() {
        let cells: String = all.iter().map(|families| format!(" {} |", families[index].cells())).collect();
        writeln!(text, "| {} | {} |{cells}", family.name, family.lines.len())?;
    }
    let rows: usize = all[0].iter().map(|family| family.lines.len()).sum();
    let means: String = all.iter().map(|families| format!(" **{}** | |", rounded(overall(families)))).collect();
    Ok(text + &format!("| **All, each family counted once** | {rows} |{means}\n"))
}

/// The same as an SVG: for each family and run, a bar from the lowest ratio to the highest, and a dot at the mean.
pub fn chart(runs: &[Vec<Line>]) -> Result<String> {
    let all = side_by_side(runs)?;
    let (left, top, plot_width, pitch) = (140.0, 60.0, 720.0, 28.0);
    let bottom = top + pitch * all[0].len() as f64;
    let (low, high) = (f64::from(SCALE.0), f64::from(SCALE.1));
    let x = |ratio: f64| left + plot_width * (ratio.log2().clamp(low, high) - low) / (high - low);

    let (width, height) = (left + plot_width + 40.0, bottom + 30.0);
    let mut svg = format!(r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" "#);
    writeln!(svg, r#"font-family="sans-serif" font-size="13" fill="{INK}">"#)?;
    let caption =
        "The peer's time over devvec's; higher is better. A bar spans a family's rows, and its dot is their mean.";
    writeln!(svg, r#"<text x="8" y="18" font-size="14">{caption}</text>"#)?;
    for ratio in (SCALE.0..=SCALE.1).map(|exponent| 2f64.powi(exponent)) {
        let (x, opacity) = (x(ratio), if ratio == 1.0 { 1.0 } else { 0.3 });
        writeln!(svg, r#"<path d="M{x:.1} {top}V{bottom}" stroke="{INK}" stroke-opacity="{opacity}"/>"#)?;
        writeln!(svg, r#"<text x="{x:.1}" y="{}" text-anchor="middle">{ratio}×</text>"#, bottom + 18.0)?;
    }
    for (index, family) in all[0].iter().enumerate() {
        let y = top + pitch * (index as f64 + 0.5);
        writeln!(svg, r#"<text x="{}" y="{y}" dy="4" text-anchor="end">{}</text>"#, left - 10.0, family.name)?;
    }
    for (place, ((families, run), colour)) in all.iter().zip(runs).zip(COLOURS).enumerate() {
        let legend = left + 110.0 * place as f64;
        write!(svg, r#"<circle cx="{legend}" cy="40" r="4.5" fill="{colour}"/>"#)?;
        writeln!(svg, r#"<text x="{}" y="44">{}</text>"#, legend + 10.0, escape(card(run)))?;
        for (index, family) in families.iter().enumerate() {
            let y = top + pitch * (index as f64 + (place + 1) as f64 / (runs.len() + 1) as f64);
            let (least, greatest) = family.range();
            write!(
                svg,
                r#"<path d="M{:.1} {y:.1}H{:.1}" stroke="{colour}" stroke-width="2"/>"#,
                x(least),
                x(greatest)
            )?;
            writeln!(svg, r#"<circle cx="{:.1}" cy="{y:.1}" r="4.5" fill="{colour}"/>"#, x(family.mean()))?;
        }
    }
    Ok(svg + "</svg>\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{CSV_HEADER, parse};

    #[test]
    fn each_family_counts_once_and_only_with_its_right_rows() {
        let csv = format!(
            "{CSV_HEADER}\n\
             scan/a,10,cccl,1.0,2.0,2.0,0.97,met,\"NVIDIA H200, CCCL 3\"\n\
             scan/b,10,cccl,1.0,8.0,8.0,0.97,met,\"NVIDIA H200, CCCL 3\"\n\
             scan/c,10,cccl,1.0,99.0,99.0,0.97,WRONG,\"NVIDIA H200, CCCL 3\"\n\
             merge/a,10,cccl,4.0,1.0,0.25,0.97,MISSED,\"NVIDIA H200, CCCL 3\"\n\
             scan-affine,10,cub/scan-affine,1.0,50.0,50.0,1.15,met,\"NVIDIA H200, CCCL 3\"\n"
        );
        let runs = [parse(&csv).unwrap()];
        let table = table(&runs).unwrap();
        assert!(table.contains("H200, mean") && table.contains("| scan | 2 | 4.00 | 2.00 to 8.00 |"), "{table}");
        assert!(closing(&runs[0]).ends_with("once: 1.000\n"));
        assert!(!chart(&runs).unwrap().contains("NaN"));
        assert!(chart(&[Vec::new()]).is_err());
    }
}
