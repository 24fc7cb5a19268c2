//! Veilhash's CKKS engine: it hashes many encrypted messages at once.
