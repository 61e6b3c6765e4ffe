//! Measures the release binary against its goals, through its socket. See `docs/benchmark.md`.

#[path = "../harness/mod.rs"]
pub mod harness;

mod disk;
mod drive;
mod footprint;
mod growth;
mod hosts;
mod jobs;
mod latency;
mod measure;
mod peers;
mod pods;
mod report;
mod scale;
mod supervisors;
mod throughput;
mod web;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;

use report::{Finding, Report};

type Row = fn(&Options) -> Vec<Finding>;

const ROWS: &[(&str, Row)] = &[
    ("enqueue", latency::enqueue),
    ("throughput", throughput::enqueues),
    ("turns", throughput::turns),
    ("wake", latency::wake),
    ("depth", scale::depth),
    ("history", scale::history),
    ("search", scale::search),
    ("growth", growth::all),
    ("start", latency::start),
    ("idle", footprint::idle),
    ("threads", footprint::live_threads),
    ("supervisors", supervisors::memory),
    ("restart", supervisors::restart),
    ("streaming", latency::while_streaming),
    ("writes", footprint::writes),
    ("storage", footprint::storage),
    ("ls", latency::ls),
    ("repository", latency::turn_in_a_repository),
    ("checkpoint", scale::checkpoint),
    ("landing", jobs::landing),
    ("checks", jobs::checks),
    ("backlog", jobs::backlog),
    ("ssh", hosts::ssh),
    ("host-bytes", hosts::bytes),
    ("hosts", hosts::many),
    ("web", web::all),
    // Last, since its cluster runs until the benchmark ends.
    ("pods", pods::jobs),
];

/// Measures Rouse against its goals
#[derive(Parser)]
#[command(name = "make bench ARGS=")]
struct Options {
    /// The rows to measure [default: all]
    #[arg(value_parser = PossibleValuesParser::new(ROWS.iter().map(|(name, _)| name)))]
    rows: Vec<String>,
    /// Use small sizes, to see that it works. Nothing is judged
    #[arg(long)]
    quick: bool,
    /// A folder on the disk to measure, outside any git repository
    #[arg(long, default_value = "/var/tmp")]
    dir: PathBuf,
    /// Where to write the figures [default: bench.json in the target folder]
    #[arg(long)]
    json: Option<PathBuf>,
    /// The folder that `scripts/install-peers` prints
    #[arg(long, env = "ROUSE_PEERS")]
    peers: Option<PathBuf>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    fn size<T>(&self, full: T, quick: T) -> T {
        if self.quick { quick } else { full }
    }
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    check_folder(&options.dir)?;
    tempfile::env::override_temp_dir(&options.dir).expect("the first override");

    let began = Instant::now();
    let mut report = Report::new(&options);
    let mut failed = Vec::new();
    for &(name, row) in ROWS {
        if options.rows.is_empty() || options.rows.iter().any(|wanted| wanted == name) {
            eprintln!("{:>4} s  {name}", began.elapsed().as_secs());
            // A row that fails has said why, and must not cost the figures of the others.
            match std::panic::catch_unwind(|| row(&options)) {
                Ok(findings) => report.add(name, findings),
                Err(_) => failed.push(name),
            }
        }
    }
    println!("\n{report}");

    let default = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("bench.json");
    let path = options.json.unwrap_or(default);
    std::fs::write(&path, serde_json::to_string_pretty(&report)? + "\n")
        .with_context(|| format!("can't write {}", path.display()))?;
    println!("Took {} s. The figures are in {}.", began.elapsed().as_secs(), path.display());
    ensure!(failed.is_empty(), "these rows failed: {}", failed.join(", "));
    Ok(())
}

/// Refuses a folder that would skew the figures.
fn check_folder(dir: &Path) -> anyhow::Result<()> {
    const TMPFS: i64 = 0x0102_1994;
    let dir = dir.canonicalize().with_context(|| format!("can't use {}", dir.display()))?;
    ensure!(
        i128::from(rustix::fs::statfs(&dir)?.f_type) != TMPFS.into(),
        "{} is in memory, where a sync costs nothing: name a folder on a disk with --dir",
        dir.display()
    );
    ensure!(
        !dir.ancestors().any(|folder| folder.join(".git").exists()),
        "{} is in a git repository, so each turn would take checkpoints: name another with --dir",
        dir.display()
    );
    Ok(())
}
