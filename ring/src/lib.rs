//! Veilhash's arithmetic on polynomials in residues: the NTT and base conversion.
