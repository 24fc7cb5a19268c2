//! Turns a value of a compact list into wires: re-randomises it, casts it, and unpacks its blocks.
//!
//! Whoever holds the public key can put anything into a list. So each block comes out of a blind
//! rotation, whose table gives a valid block for any input at all.

use tfhe::core_crypto::prelude::{
    CiphertextModulus, LweCiphertext, LweCiphertextCount, LweCompactCiphertextList, LweSize,
    ModulusSwitchedLweCiphertext, lwe_ciphertext_centered_binary_modulus_switch,
};
use tfhe::integer::key_switching_key::KeySwitchingKeyMaterial;
use tfhe::shortint::CompactPublicKey;
use tfhe::shortint::ciphertext::CompactCiphertextList;
use tfhe::shortint::parameters::{CompactCiphertextListExpansionKind, Degree};
use tfhe::{Tag, integer};
use veilhash_circuit::Torus;

use super::block::{self, CARRY_MODULUS, MESSAGE_MODULUS};
use super::blocks::Family;
use super::casting::{CastingKey, narrowed};
use super::compact::{CompactForm, CompactValue};
use super::rerandomize::seed_of;
use super::serialization::{file_of, read_whole};
use crate::gate_keys::{Engine, Lookup, RotationKey};
use crate::noise::{self, Keyswitch};
use crate::wire::widen;
use crate::{CompactSupport, Error, Parameters, Wire, Wires};

/// How many numbers a ciphertext of two blocks can hold.
const VALUES: usize = block::PAIR_DEGREE as usize + 1;

/// Half the distance between two values of a block.
const HALF_UNIT: Torus = Torus::one_over(4 * VALUES as u32);

/// The parts of a key that expand compact lists.
pub(crate) struct Expander {
    pub(super) casting: Option<CastingKey>,
    pub(super) public_key: Option<CompactPublicKey>,
}

impl Expander {
    /// Keeps those of an uploaded key's parts that fit. A key without them still takes other values.
    pub(super) fn new(
        casting: Option<KeySwitchingKeyMaterial>,
        public_key: Option<integer::CompactPublicKey>,
        parameters: &Parameters,
    ) -> Self {
        let casting = casting.and_then(|material| CastingKey::new(material, parameters));
        let fits = |key: &CompactPublicKey| {
            let CompactForm { dimension, needs_casting, .. } = form_of(key);
            let expected = match needs_casting {
                true => casting.as_ref().map(CastingKey::dimension),
                false => Some(parameters.wire_dimension().0),
            };
            // A list has the noise of two encryptions once it is re-randomised.
            expected == Some(dimension)
                && 2.0 * noise::of_public_key(&key.parameters) <= parameters.noise_model().block
                && read_runs(&[vec![0; dimension + 1]], dimension, Some(key), [0; 32]).is_ok()
        };
        let public_key = public_key.map(integer::CompactPublicKey::into_raw_parts).filter(fits);
        Self { casting, public_key }
    }

    /// The inverse of [`Self::support`].
    pub(super) fn load(
        casting: Option<CastingKey>,
        support: &CompactSupport,
    ) -> Result<Self, Error> {
        let public_key = support.public_key.as_deref().map(read_public_key).transpose()?;
        Ok(Self { casting, public_key })
    }

    /// What a coordinator needs to know.
    pub(super) fn support(&self, parameters: &Parameters) -> CompactSupport {
        let uncast =
            noise::log2_expansion_failure(parameters, None, Keyswitch::of_gates(parameters));
        let cast = self.casting.iter().map(|key| key.log2_failure(parameters));
        let in_hex = |key: CompactPublicKey| {
            let key = integer::CompactPublicKey::from_raw_parts(key);
            hex::encode(file_of(&tfhe::CompactPublicKey::from_raw_parts(key, Tag::default())))
        };
        CompactSupport {
            cast_dimension: self.casting.as_ref().map(CastingKey::dimension),
            log2_failure: cast.fold(uncast, f64::max).ceil() as i32,
            public_key: self.public_key.clone().map(in_hex),
        }
    }

    /// Whether the public key is cast to the small key. It then cannot re-randomise wires.
    pub(super) fn serves_only_lists(&self) -> bool {
        matches!(self.casting, Some(CastingKey::Small(_)))
            && self.public_key.as_ref().is_some_and(|key| form_of(key).needs_casting)
    }

    /// Whether [`Self::expand`] re-randomises a value, which takes the public key that made it.
    pub fn rerandomizes(&self, value: &CompactValue) -> bool {
        (self.public_key.as_ref())
            .is_some_and(|key| form_of(key).needs_casting == value.form.needs_casting)
    }

    /// The wires of a value's blocks at `places`. A place past its last block holds zero.
    pub fn expand<E: Engine>(
        &self,
        engine: &E,
        parameters: &Parameters,
        value: &CompactValue,
        places: &[usize],
        seed: [u8; 32],
    ) -> Result<Vec<Wire>, E::Error> {
        let CompactForm { dimension, needs_casting, blocks_per_ciphertext } = value.form;
        let public_key = self.public_key.as_ref().filter(|_| self.rerandomizes(value));
        let all = read_runs(&value.runs, dimension, public_key, seed)?;
        let blocks = || places.iter().map(|&place| value.blocks.clone().nth(place));
        let mut needed = Vec::from_iter(blocks().flatten().map(|at| at / blocks_per_ciphertext));
        needed.sort_unstable();
        needed.dedup();

        let size = dimension + 1;
        let ciphertexts = Vec::from_iter(needed.iter().map(|at| &all[at * size..][..size]));
        let switched = match (needs_casting, &self.casting) {
            (false, _) => engine.keyswitch_wires(&narrowed(&ciphertexts))?,
            (true, Some(key)) => key.cast(engine, &ciphertexts)?,
            (true, None) => return Err(Error::NoCastingKey.into()),
        };

        let lookup_of = |block: usize| {
            let at = needed.partition_point(|&at| at < block / blocks_per_ciphertext);
            lookup(parameters, &switched[at], value.family, block % blocks_per_ciphertext)
        };
        let lookups = Vec::from_iter(blocks().flatten().map(lookup_of));
        let mut found =
            engine.look_up(RotationKey::Unpacking, &Vec::from_iter(&lookups))?.into_iter();
        let centre = value.family.max_degree() as i32 * HALF_UNIT;
        let wire_of = |block: Option<usize>| match block.and_then(|_| found.next()) {
            Some(mut wire) => {
                let body = wire.last_mut().expect("a wire has a body");
                *body = body.wrapping_add(centre.0);
                wire
            }
            None => Wires::new(parameters).trivial(Torus::ZERO),
        };
        Ok(blocks().map(wire_of).collect())
    }
}

/// Reads [`CompactSupport::public_key`].
pub(super) fn read_public_key(in_hex: &str) -> Result<CompactPublicKey, Error> {
    let key: tfhe::CompactPublicKey =
        read_whole(&hex::decode(in_hex).map_err(|_| Error::Damaged)?)?;
    Ok(key.into_raw_parts().0.into_raw_parts())
}

/// The form of the packed lists that a public key makes.
fn form_of(key: &CompactPublicKey) -> CompactForm {
    CompactForm {
        dimension: key.parameters.encryption_lwe_dimension.0,
        needs_casting: key.parameters.expansion_kind
            == CompactCiphertextListExpansionKind::RequiresCasting,
        blocks_per_ciphertext: 2,
    }
}

/// The runs' ciphertexts, one after another, each with an encryption of zero added if there is a key.
///
/// That comes before any keyswitch, so that nobody can choose a mask that makes one fail.
pub(super) fn read_runs(
    runs: &[Vec<u32>],
    dimension: usize,
    public_key: Option<&CompactPublicKey>,
    seed: [u8; 32],
) -> Result<Vec<u64>, Error> {
    let list_of = |run: &Vec<u32>| CompactCiphertextList {
        ct_list: LweCompactCiphertextList::from_container(
            run.iter().copied().map(widen).collect(),
            LweSize(dimension + 1),
            LweCiphertextCount(run.len() - dimension),
            CiphertextModulus::new_native(),
        ),
        degree: Degree::new(block::PAIR_DEGREE),
        message_modulus: MESSAGE_MODULUS,
        carry_modulus: CARRY_MODULUS,
        expansion_kind: CompactCiphertextListExpansionKind::RequiresCasting,
    };
    let mut lists = Vec::from_iter(runs.iter().map(list_of));
    if let Some(key) = public_key {
        key.re_randomize_compact_ciphertext_lists(lists.iter_mut(), seed_of(seed))
            .map_err(|_| Error::UnfitPublicKey("it has other parameters"))?;
    }
    let expanded = lists.into_iter().map(|list| list.ct_list.expand_into_lwe_ciphertext_list());
    Ok(expanded.flat_map(|list| list.into_container()).collect())
}

/// The lookup of a ciphertext's low block (`digit` 0) or high block (1), less the middle of the
/// block's range. An input past the table negates the output, which then stays in that range.
fn lookup(parameters: &Parameters, switched: &[u32], family: Family, digit: usize) -> Lookup {
    let size = parameters.ring().polynomial_size;
    let switched = lwe_ciphertext_centered_binary_modulus_switch::<u32, usize, _>(
        LweCiphertext::from_container(switched.to_vec(), CiphertextModulus::new_native()),
        size.to_blind_rotation_input_modulus_log(),
    );
    let largest = family.max_degree() as i32;
    // As in the crate, a boolean is true unless its block is zero.
    let block = |value: usize| ((value >> (2 * digit)) as i32 % 4).min(largest);
    Lookup {
        mask: switched.mask().collect(),
        body: (switched.body() + size.0 / VALUES / 2) % (2 * size.0),
        table: (0..VALUES).map(|value| (2 * block(value) - largest) * HALF_UNIT).collect(),
    }
}
