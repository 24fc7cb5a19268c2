//! Veilhash's benchmarks, each beside its baseline. It prints Markdown tables.

mod baselines;
mod batch;
mod batch_tfhe_rs;
mod case;
mod coordinator;
mod gates;
mod gpu;
mod intake;
mod keccak;
mod lists;
mod load;
mod measure;
mod pools;
mod service;
mod sha256;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use veilhash_keys::Catalogue;

/// Runs the benchmarks. All of them take over an hour on two cores
#[derive(Parser)]
struct Cli {
    /// The tables to print [default: all but `gpu`]
    tables: Vec<Benchmark>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Benchmark {
    /// One message and 256 on the batch engine, beside gates
    Batch,
    /// One FheUint256 and 256 on the batch engine, beside gates under the same tfhe-rs key
    TfheRs,
    /// Other forms of value under that key, without gates
    TfheRsForms,
    /// 2,560 rows, on one worker and on two
    Rows,
    /// A Merkle root of 256 leaves, beside gates
    Merkle,
    /// One gate, beside the tfhe crate's
    Gates,
    /// One Keccak block, beside FheUint64 and the paper's schedules
    Keccak,
    /// One Keccak block, on more and more threads
    Threads,
    /// One Keccak block on a GPU
    #[value(alias = "card")]
    Gpu,
    /// One SHA-256 block, beside the crate's Boolean gates
    Sha256,
    /// One Keccak block through gRPC, on one worker and on two
    Workers,
    /// Jobs without gates, which show the service's own costs
    Overhead,
    /// One Keccak block by the command, with a server and without
    Command,
    /// A worker's peak memory
    Memory,
    /// Taking in each kind of key
    Intake,
    /// Lists under a public key, with and without proofs, beside the tfhe crate's functions
    Lists,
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
        tables.extend(Benchmark::value_variants().iter().filter(|&&table| table != Benchmark::Gpu));
    }
    match tables.into_iter().try_for_each(print) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn print(table: Benchmark) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    match table {
        Benchmark::Batch => runtime.block_on(batch::table()),
        Benchmark::TfheRs => runtime.block_on(batch_tfhe_rs::table()),
        Benchmark::TfheRsForms => runtime.block_on(batch_tfhe_rs::forms_table()),
        Benchmark::Rows => runtime.block_on(batch::workers_table()),
        Benchmark::Merkle => runtime.block_on(batch::merkle_table()),
        Benchmark::Gates => gates::table(),
        Benchmark::Keccak => keccak::table(),
        Benchmark::Threads => keccak::threads_table(),
        Benchmark::Gpu => runtime.block_on(gpu::table()),
        Benchmark::Sha256 => sha256::table(),
        Benchmark::Workers => runtime.block_on(service::workers_table()),
        Benchmark::Overhead => runtime.block_on(service::overhead_table()),
        Benchmark::Command => runtime.block_on(service::command_table()),
        Benchmark::Memory => runtime.block_on(service::memory_table()),
        Benchmark::Intake => runtime.block_on(intake::table()),
        Benchmark::Lists => runtime.block_on(lists::table()),
        Benchmark::Load => runtime.block_on(load::table()),
        Benchmark::Cluster => runtime.block_on(pools::table()),
    }
}
