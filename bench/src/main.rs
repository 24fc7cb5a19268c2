//! Veilhash's benchmarks, each beside its baseline. It prints Markdown tables.

mod baselines;
mod card;
mod case;
mod gates;
mod intake;
mod keccak;
mod load;
mod measure;
mod service;
mod sha256;
mod simulation;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use veilhash_keys::Catalogue;

/// Runs the benchmarks. All of them take about 35 minutes on two cores
#[derive(Parser)]
struct Cli {
    /// The tables to print [default: all but `card`]
    tables: Vec<Table>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Table {
    /// One gate, beside the tfhe crate's
    Gates,
    /// One Keccak block, beside FheUint64 and the paper's schedules
    Keccak,
    /// One Keccak block, on more and more threads
    Threads,
    /// One Keccak block on a GPU
    Card,
    /// One SHA-256 block, beside the crate's Boolean gates
    Sha256,
    /// One job through gRPC, by the command and by the library
    Service,
    /// A worker's peak memory
    Memory,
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
    let mut tables = cli.tables;
    if tables.is_empty() {
        tables.extend(Table::value_variants().iter().filter(|&&table| table != Table::Card));
    }
    match tables.into_iter().try_for_each(print) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn print(table: Table) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    match table {
        Table::Gates => gates::table(),
        Table::Keccak => keccak::table(),
        Table::Threads => keccak::threads_table(),
        Table::Card => runtime.block_on(card::table()),
        Table::Sha256 => sha256::table(),
        Table::Service => runtime.block_on(service::table()),
        Table::Memory => runtime.block_on(service::memory_table()),
        Table::Intake => runtime.block_on(intake::table()),
        Table::Load => runtime.block_on(load::table()),
        Table::Cluster => simulation::tables(),
    }
}
