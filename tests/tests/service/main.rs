//! The service across real processes, on toy parameters.
//!
//! Its stores are SQLite and a folder. With `VEILHASH_TEST_POSTGRES` (a URL) and `VEILHASH_TEST_S3`
//! (an endpoint) set, the same tests run on those instead.

mod access;
mod backups;
mod batch_engine;
mod batch_keys;
mod batch_tfhe_rs;
mod chaos;
mod command;
mod coordinators;
mod emulated_gpu;
mod examples;
mod faults;
mod grpc;
mod hashing;
mod limits;
mod lists;
mod merkle;
mod parsers;
mod privileged;
mod proxy;
mod rogue_workers;
mod rows;
mod rows_command;
mod shared_stores;
mod solidity;
mod storage;
mod support;
mod tfhe_rs;
mod tfhe_rs_command;
mod upgrades;
mod vectors;
