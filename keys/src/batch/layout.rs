//! Where each bit stands while lanes share ciphertexts.
//!
//! A lane's own ciphertext has bit `z` of a row in slot `z · rows_per_group + row`. Fewer rows leave
//! room for other lanes beside them. The lanes that share the slots make a *part*, and two parts are
//! the real and imaginary halves of one packed ciphertext.

use veilhash_circuit::keccak::LANE_BITS;
use veilhash_ring::bit_reverse;

use super::BatchParameters;

/// One bit of one row's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    /// The lane's index.
    pub lane: usize,
    /// The bit within the lane.
    pub z: usize,
    /// The row within the group.
    pub row: usize,
}

impl Cell {
    /// Bit `index` of a row's state, counted as Keccak does.
    pub fn of_bit(index: usize, row: usize) -> Self {
        Self { lane: index / LANE_BITS, z: index % LANE_BITS, row }
    }

    /// Undoes [`Self::of_bit`].
    pub fn bit_index(self) -> usize {
        self.lane * LANE_BITS + self.z
    }
}

/// The packing of some lanes of some rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// How many lanes there are.
    pub lanes: usize,
    /// How many rows there are: at least 1, and at most `rows_per_group`.
    pub rows: usize,
    /// That of the parameter set.
    pub rows_per_group: usize,
}

impl BatchParameters {
    /// The packing of that many lanes and rows.
    pub fn layout(&self, lanes: usize, rows: usize) -> Layout {
        Layout { lanes, rows, rows_per_group: self.rows_per_group() }
    }
}

impl Layout {
    /// The slots between neighbouring lanes. It is a power of two, and never less than
    /// [`BatchParameters::few_rows`], so few keys serve every group.
    pub fn width(self) -> usize {
        self.rows.next_power_of_two().max(super::parameters::few_rows(self.rows_per_group))
    }

    /// How many lanes a part has room for.
    pub fn lanes_per_part(self) -> usize {
        self.rows_per_group / self.width()
    }

    /// How many parts the lanes take.
    pub fn parts(self) -> usize {
        self.lanes.div_ceil(self.lanes_per_part())
    }

    /// How many packed ciphertexts the lanes take.
    pub fn ciphertexts(self) -> usize {
        self.parts().div_ceil(2)
    }

    /// Every cell, bit by bit.
    pub fn cells(self) -> impl Iterator<Item = Cell> {
        let bits = 0..self.lanes * LANE_BITS;
        bits.flat_map(move |bit| (0..self.rows).map(move |row| Cell::of_bit(bit, row)))
    }

    /// Where a cell stands in its lane's own ciphertext.
    pub fn slot(self, cell: Cell) -> usize {
        cell.z * self.rows_per_group + cell.row
    }

    /// Which packed ciphertext holds the cell after SlotsToCoeffs, and in which coefficient.
    pub fn locate(self, cell: Cell) -> (usize, usize) {
        let slots = LANE_BITS * self.rows_per_group;
        let part = cell.lane / self.lanes_per_part();
        let place = cell.lane % self.lanes_per_part();
        (part / 2, bit_reverse(self.slot(cell) + place * self.width(), slots) + part % 2 * slots)
    }
}
