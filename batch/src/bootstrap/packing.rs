//! From a ciphertext for each lane to as few as hold them, and back.

use rayon::prelude::*;
use veilhash_keys::batch::{Layout, PACKED_LEVEL, SUM_LEVEL};
use veilhash_ring::Poly;

use super::Bootstrapper;
use crate::ckks::Ciphertext;

impl Bootstrapper {
    /// Multiplies each lane's used slots by `weight` and the rest by 0, and shifts it to its place.
    pub(super) fn pack(
        &self,
        lanes: &[Ciphertext],
        layout: Layout,
        weight: f64,
    ) -> Vec<Ciphertext> {
        let mask = self.row_mask(layout, weight);
        let part = |lanes: &[Ciphertext]| self.gather(lanes, &mask, layout.width());
        let join = |lanes: &[Ciphertext]| {
            let (real, imaginary) = lanes.split_at(lanes.len().min(layout.lanes_per_part()));
            if imaginary.is_empty() {
                return part(real);
            }
            let (real, imaginary) = rayon::join(|| part(real), || part(imaginary));
            imaginary.times_i().plus(&real)
        };
        let pairs = lanes.par_chunks(2 * layout.lanes_per_part()).with_max_len(1);
        pairs.map(|lanes| join(lanes).to_level(PACKED_LEVEL, 1)).collect()
    }

    /// Packs few rows at a unit of 1/2, given for each lane a rotation that ends at its place. The
    /// rotations share one ModDown. The first lane's must move nothing.
    pub fn pack_rotated(&self, lanes: &[(Ciphertext, isize)], layout: Layout) -> Ciphertext {
        let mask = self.row_mask(layout, 1.0);
        let masked = |lane: &Ciphertext| lane.map(|poly| poly.times(&mask));
        let moved = lanes[1..].par_iter().with_max_len(1).map(|(lane, steps)| {
            let key = self.evaluator.rotation(*steps, SUM_LEVEL).expect("it moves");
            key.apply_extended(&masked(lane))
        });
        let moved: Vec<Ciphertext> = moved.collect();
        let sum = Ciphertext::sum(&moved.iter().collect::<Vec<_>>()).to_level(SUM_LEVEL, 1);
        sum.plus(&masked(&lanes[0].0)).to_level(PACKED_LEVEL, 1)
    }

    /// Nothing is masked here. The other lanes' bits stay in the unused slots, where they obey the
    /// same bounds and never meet a row, until packing clears them.
    pub fn unpack(&self, parts: Vec<Ciphertext>, layout: Layout) -> Vec<Ciphertext> {
        let parts = parts.into_par_iter().with_max_len(1).enumerate();
        let lanes = parts.flat_map_iter(|(index, part)| {
            let left = layout.lanes - index * layout.lanes_per_part();
            let count = left.min(layout.lanes_per_part());
            // A tree, as a chain would pile up the noise of 24 rotations.
            let mut lanes = vec![part];
            while lanes.len() < count {
                let steps = (lanes.len() * layout.width()) as isize;
                let sources = lanes.par_iter().take(count - lanes.len()).with_max_len(1);
                let moved: Vec<_> =
                    sources.map(|lane| self.evaluator.rotate(lane, steps)).collect();
                lanes.extend(moved);
            }
            lanes
        });
        lanes.collect()
    }

    /// `weight` in the slots of the layout's rows, to multiply by at [`SUM_LEVEL`].
    fn row_mask(&self, layout: Layout, weight: f64) -> Poly {
        let chain = self.chain();
        let slot = |slot| if slot % layout.rows_per_group < layout.rows { weight } else { 0.0 };
        chain.encoder().encode_real(slot, chain.plain_scale(SUM_LEVEL), chain.basis(SUM_LEVEL))
    }

    /// One part: the masked lanes, `width` slots apart.
    fn gather(&self, lanes: &[Ciphertext], mask: &Poly, width: usize) -> Ciphertext {
        if let [lane] = lanes {
            return lane.at_level(SUM_LEVEL).map(|poly| poly.times(mask));
        }
        let (near, far) = lanes.split_at(lanes.len().next_power_of_two() / 2);
        let steps = -((near.len() * width) as isize);
        let (near, far) = rayon::join(
            || self.gather(near, mask, width),
            || self.evaluator.rotate(&self.gather(far, mask, width), steps),
        );
        near.plus(&far)
    }
}
