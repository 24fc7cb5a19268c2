//! Fixed polynomials that are always read together, interleaved into one stream for each prime.

use bytemuck::{cast_slice, cast_slice_mut};
use memmap2::MmapMut;
use rayon::prelude::*;

use crate::memory::map_lines;
use crate::{Basis, Line, Poly, Prime, prefetch};

/// How many lines beyond the next row to prefetch a stream.
const AHEAD: usize = 48;

/// Polynomials as columns. Row `i` holds line `i` of each.
pub struct Table {
    basis: Basis,
    streams: MmapMut,
    width: usize,
    /// Each stored row stands for `2^log_run` equal ones.
    log_run: u32,
}

impl Table {
    /// From one or more polynomials over the same primes. One in a power of `X` has runs of equal
    /// values in NTT form, and the runs that all columns share are stored once.
    pub fn new(columns: &[Poly]) -> Self {
        let basis = columns[0].basis();
        let (width, lines) = (columns.len(), basis[0].lines());
        let limbs = || columns.iter().flat_map(|poly| &poly.limbs).map(|limb| &limb.1);
        let has_runs = |log: &u32| {
            limbs().all(|limb| limb.chunks(1 << log).all(|run| run[0] == run[run.len() / 2]))
        };
        let log_run = (1..=lines.ilog2()).take_while(has_runs).count() as u32;
        let length = width * (lines >> log_run);
        let mut streams = map_lines(basis.len() * length);
        let by_prime = cast_slice_mut::<_, Line>(&mut streams).par_chunks_mut(length).zip(&basis);
        by_prime.for_each(|(stream, prime)| {
            let limbs: Vec<_> = columns.iter().map(|column| column.limb(prime)).collect();
            for (i, row) in stream.chunks_mut(width).enumerate() {
                for (line, limb) in row.iter_mut().zip(&limbs) {
                    prefetch(limb, (i + 4) << log_run);
                    *line = limb[i << log_run];
                }
            }
        });
        Self { basis, streams, width, log_run }
    }

    /// The primes of its columns.
    pub fn basis(&self) -> &[&'static Prime] {
        &self.basis
    }

    /// The table modulo one of its primes.
    pub fn rows(&self, prime: &Prime) -> Rows<'_> {
        let place = self.basis.iter().position(|&own| own == prime).expect("a prime of the table");
        let length = self.width * (prime.lines() >> self.log_run);
        let stream = &cast_slice(&self.streams)[place * length..][..length];
        Rows { stream, width: self.width, log_run: self.log_run }
    }

    /// The bytes that it takes in memory.
    pub fn size(&self) -> usize {
        self.streams.len()
    }
}

/// A [`Table`] modulo one prime.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    stream: &'a [Line],
    width: usize,
    log_run: u32,
}

impl<'a> Rows<'a> {
    /// Line `i` of every column.
    #[inline(always)]
    pub fn get(self, i: usize) -> &'a [Line] {
        &self.stream[(i >> self.log_run) * self.width..][..self.width]
    }

    /// Asks for what lies ahead of part of a row, as the processor's own prefetching is too late.
    ///
    /// A kernel that reads each row `turns` times asks for a share on each turn. Asking for all on
    /// the first would stall it, and leave the memory idle on the others.
    #[inline(always)]
    pub fn prefetch_after(self, part: &[Line], turn: usize, turns: usize) {
        let mut line = turn;
        while line < part.len() {
            prefetch(part, self.width + AHEAD + line);
            line += turns;
        }
    }
}
