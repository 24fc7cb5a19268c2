//! Keys and ciphertexts on toy parameters, with an evaluator and no service.

mod client_keys;
mod compact_lists;
mod golden_files;
mod plans;
mod result_files;
mod shapes;
mod tfhe_rs_checks;
