//! Keys and ciphertexts on toy parameters, with an evaluator and no service.

mod golden_files;
mod result_files;
mod tfhe_rs_checks;
