//! Keccak written plainly on `FheUint64`.

use std::array::from_fn;
use std::ops::{BitAnd, BitXor, Not};

use anyhow::{Result, ensure};
use tfhe::FheUint64;
use tfhe::prelude::*;
use veilhash_bench::round::{LaneOperations, round};

use crate::measure::{TFHE_RS, on_threads, timed};

/// The seconds of one block, taken as 24 times those of one round.
pub fn block_seconds(threads: usize) -> Result<f64> {
    let client = &TFHE_RS.0;
    let server = TFHE_RS.1.decompress();
    let clear: [u64; 25] = from_fn(|lane| 0x9e37_79b9_7f4a_7c15u64.wrapping_mul(lane as u64 + 1));
    let state = clear.map(|lane| FheUint64::encrypt(lane, client));
    let (next, seconds) = on_threads(threads, || {
        rayon::broadcast(|_| tfhe::set_server_key(server.clone()));
        timed(|| round(&mut Operators(|lane: &FheUint64, by| lane.rotate_left(by)), &state))
    });
    let expected = round(&mut Operators(|lane: &u64, by| u64::rotate_left(*lane, by)), &clear);
    ensure!(next.map(|lane| -> u64 { lane.decrypt(client) }) == expected, "the baseline is wrong");
    Ok(24.0 * seconds)
}

/// Computes on lanes with their type's own operators, and with the rotation that it holds.
struct Operators<R>(R);

impl<L, R: Fn(&L, u32) -> L> LaneOperations<L> for Operators<R>
where
    for<'a> &'a L: BitXor<Output = L> + BitAnd<Output = L> + Not<Output = L>,
{
    fn rotate(&self, lane: &L, by: u32) -> L {
        self.0(lane, by)
    }

    fn xor(&mut self, one: &L, other: &L) -> L {
        one ^ other
    }

    fn chi(&mut self, [a, b, c]: [&L; 3]) -> L {
        a ^ &(&!b & c)
    }
}
