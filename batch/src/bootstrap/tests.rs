//! Tests the bootstrap and the permutation on ciphertexts that are made with the CKKS secret.

use sha3::{Digest, Keccak256};
use veilhash_keys::Parameters;
use veilhash_keys::batch::{BIT_LEVEL, Cell, Chain, LANES, Layout};
use veilhash_keys::batch::{BatchParameters, MatrixShape, SUM_LEVEL};
use veilhash_ring::InstructionSet;

use crate::ckks::Ciphertext;
use crate::keccak;
use crate::tests::{Fixture, TOY};

/// The least degree at which one row's whole state fits a part.
static WIDER: Parameters = Parameters {
    batch: &BatchParameters {
        degree: 1 << 12,
        slots_to_coeffs: [
            MatrixShape { layers: 0..3, baby_steps: 8 },
            MatrixShape { layers: 3..7, baby_steps: 8 },
            MatrixShape { layers: 7..11, baby_steps: 8 },
        ],
        raise_layers: 6..11,
        ..BatchParameters::INSECURE_TOY
    },
    ..Parameters::FAST
};

impl Fixture {
    /// Checks that each cell is close to an integer of the expected parity.
    fn check_parities(&self, lanes: &[Ciphertext], layout: Layout, bit: impl Fn(Cell) -> bool) {
        assert_eq!(lanes.len(), layout.lanes);
        let slots: Vec<_> = lanes.iter().map(|lane| self.slots(lane)).collect();
        for cell in layout.cells() {
            let value = slots[cell.lane][layout.slot(cell)];
            assert!((value - value.re.round()).norm() < 1e-4, "{cell:?} holds {value}");
            assert_eq!(value.re.round() % 2.0 != 0.0, bit(cell), "{cell:?} holds {value}");
        }
    }

    /// Hashes a different message in each row.
    fn check_hash(&self, rows: usize) {
        let bootstrapper = &self.bootstrapper;
        let layout = |lanes| bootstrapper.chain().parameters().layout(lanes, rows);
        let bit = |bytes: &[u8], cell: Cell| bytes[cell.bit_index() / 8] >> (cell.z % 8) & 1 == 1;
        let message = |row: usize| vec![0xa7 ^ row as u8; 60 + row];
        let blocks: Vec<Vec<u8>> = (0..rows)
            .map(|row| [message(row), vec![1], vec![0; 74 - row], vec![0x80], vec![0; 64]].concat())
            .collect();
        let lanes =
            self.encrypt(layout(LANES), BIT_LEVEL, |cell| bit(&blocks[cell.row], cell).into());
        let mut packed = keccak::open(bootstrapper, lanes, rows);
        for round in (1..23).step_by(2) {
            let lanes_out = if round == 21 { 5 } else { LANES };
            packed = keccak::middle(bootstrapper, &packed, rows, round, lanes_out);
        }
        let digest = keccak::close(bootstrapper, &packed, layout(5), 4);
        let digests: Vec<_> = (0..rows).map(|row| Keccak256::digest(message(row))).collect();
        self.check_parities(&digest, layout(4), |cell| bit(&digests[cell.row], cell));
    }
}

#[test]
fn the_permutation_hashes_rows_that_share_ciphertexts() {
    Fixture::new(&TOY, TOY.batch.chain()).check_hash(2);
}

#[test]
fn the_permutation_hashes_few_rows_in_one_part() {
    assert_eq!(WIDER.batch.few_rows(), 1);
    Fixture::new(&WIDER, WIDER.batch.chain()).check_hash(1);
}

/// The rounding of the matrices is an error in proportion to the values, so the largest are tried.
#[test]
fn a_bootstrap_keeps_parities_with_the_same_bytes_on_any_instructions_and_threads() {
    let integer =
        |cell: Cell| [-1849, -1848, 0, 1, 1848, 1849][(cell.bit_index() * 5 + cell.row) % 6];
    let layout = TOY.batch.layout(3, 8);
    let bootstrap = |(index, instruction_set)| {
        let fixture = Fixture::new(&TOY, Chain::leak(TOY.batch, instruction_set));
        let Fixture { bootstrapper, .. } = &fixture;
        let lanes = fixture.encrypt(layout, SUM_LEVEL, |cell| f64::from(integer(cell)));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1 + 2 * index).build().unwrap();
        let bits = pool
            .install(|| bootstrapper.to_bits(&bootstrapper.to_coeffs(&lanes, layout, 0.5), layout));
        fixture.check_parities(&bits, layout, |cell| integer(cell) % 2 != 0);
        bits.iter().map(|lane| lane.body.coefficients()).collect::<Vec<_>>()
    };
    let results: Vec<_> =
        InstructionSet::available().into_iter().enumerate().map(bootstrap).collect();
    assert!(results.iter().all(|result| *result == results[0]));
}
