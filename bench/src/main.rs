//! Veilhash's benchmarks, each beside its baseline. It prints Markdown tables.

mod baselines;
mod gates;
mod intake;
mod keccak;
mod load;
mod measure;
mod scaling;
mod sha256;
mod simulation;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use veilhash_engine::Catalogue;

/// Runs the benchmarks. All of them take about 20 minutes on two cores
#[derive(Parser)]
struct Cli {
    /// The tables to print [default: all]
    tables: Vec<Table>,
    /// Run every round of every Keccak block, instead of scaling some from their first rounds
    #[arg(long)]
    whole: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Table {
    /// One gate, beside the tfhe crate's
    Gates,
    /// One Keccak block, beside FheUint64
    Keccak,
    /// One SHA-256 block, beside the crate's Boolean gates
    Sha256,
    /// One job through gRPC, on one worker and on two
    Scaling,
    /// Taking in each kind of key
    Intake,
    /// A coordinator with 10,000 jobs queued
    Load,
    /// The real scheduler, on simulated workers and links
    Cluster,
}

fn main() -> ExitCode {
    // Coordinators and workers are further runs of this executable.
    if let Some(code) = veilhash_tests::act_as_named(Catalogue::SECURE) {
        return code;
    }
    let cli = Cli::parse();
    let tables = if cli.tables.is_empty() { Table::value_variants() } else { &cli.tables };
    match tables.iter().try_for_each(|&table| print(table, cli.whole)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn print(table: Table, whole: bool) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    match table {
        Table::Gates => gates::table(),
        Table::Keccak => keccak::table(whole),
        Table::Sha256 => sha256::table(),
        Table::Scaling => runtime.block_on(scaling::table()),
        Table::Intake => runtime.block_on(intake::table()),
        Table::Load => runtime.block_on(load::table()),
        Table::Cluster => simulation::tables(),
    }
}
