//! Keccak written plainly on `FheUint64`.

use std::array::from_fn;
use std::ops::{BitAnd, BitXor, Not};

use anyhow::{Result, ensure};
use tfhe::FheUint64;
use tfhe::prelude::*;

use crate::measure::{TFHE_RS, on_threads, timed};

const ROTATIONS: [u32; 25] =
    [0, 1, 62, 28, 27, 36, 44, 6, 55, 20, 3, 10, 43, 25, 39, 41, 45, 15, 21, 8, 18, 2, 61, 56, 14];

/// One round, times 24.
pub fn block_seconds(threads: usize) -> Result<f64> {
    let (client, server) = (&TFHE_RS.0, TFHE_RS.1.decompress());
    let clear: [u64; 25] = from_fn(|lane| 0x9e37_79b9_7f4a_7c15u64.wrapping_mul(lane as u64 + 1));
    let state = clear.map(|lane| FheUint64::encrypt(lane, client));
    let (next, seconds) = on_threads(threads, || {
        rayon::broadcast(|_| tfhe::set_server_key(server.clone()));
        timed(|| round(&state, |lane, by| lane.rotate_left(by)))
    });
    let expected = round(&clear, |lane, by| u64::rotate_left(*lane, by));
    ensure!(next.map(|lane| -> u64 { lane.decrypt(client) }) == expected, "the baseline is wrong");
    Ok(24.0 * seconds)
}

/// Without ι, which costs next to nothing.
fn round<L>(a: &[L; 25], rotate: impl Fn(&L, u32) -> L) -> [L; 25]
where
    for<'a> &'a L: BitXor<Output = L> + BitAnd<Output = L> + Not<Output = L>,
{
    let c: [L; 5] =
        from_fn(|x| (2..5).fold(&a[x] ^ &a[x + 5], |parity, y| &parity ^ &a[x + 5 * y]));
    let d: [L; 5] = from_fn(|x| &c[(x + 4) % 5] ^ &rotate(&c[(x + 1) % 5], 1));
    let b: [L; 25] = from_fn(|lane| {
        let source = (lane % 5 + 3 * (lane / 5)) % 5 + 5 * (lane % 5);
        rotate(&(&a[source] ^ &d[source % 5]), ROTATIONS[source])
    });
    let beside = |lane: usize, by: usize| &b[lane / 5 * 5 + (lane + by) % 5];
    from_fn(|lane| &b[lane] ^ &(&!beside(lane, 1) & beside(lane, 2)))
}
