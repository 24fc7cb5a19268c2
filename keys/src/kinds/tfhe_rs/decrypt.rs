//! Decrypts the crate's values. Lists are read under their own secrets, which takes no server key.

use std::io::{BufReader, Read};

use rayon::prelude::*;
use tfhe::core_crypto::algorithms::slice_algorithms::slice_wrapping_dot_product;
use tfhe::core_crypto::prelude::{
    GlweSecretKey, PlaintextCount, PlaintextList, decrypt_glwe_ciphertext,
};
use tfhe::integer::IntegerCiphertext;
use tfhe::integer::ciphertext::DataKind;
use tfhe::prelude::Tagged;
use tfhe::shortint::Ciphertext;
use tfhe::{CompressedCiphertextList, FheBool, FheInt256, FheUint256, Tag};

use super::block::{self, BLOCKS_PER_BYTE, OTHER_PARAMETERS};
use super::blocks::unsupported_width;
use super::client_key::{ClientKey, Secrets};
use super::compact::{CompactList, Pieces};
use super::compressed::{ListMirror, PackedBlocks};
use super::serialization::{mirror, read};
use super::tags;
use crate::file::tfhe_type_name;
use crate::wire::widen;
use crate::{Error, FileKind, HEADER_LENGTH, Plaintext, ResultFormat};

/// More than a compressed list of a million digests takes.
const MAX_VALUE_BYTES: u64 = 1 << 32;

/// The length of each value in the format [`ResultFormat::Halves`].
const HALF_BYTES: usize = 16;

/// The bits that a block's ciphertext encodes: a padding bit, two carries and two of the message.
const BLOCK_BITS: u32 = 5;

/// The same in a compressed list, where the message has moved up into the carries.
const COMPRESSED_BITS: u32 = 3;

impl ClientKey {
    /// Decrypts a file of one value, such as a result in any [`ResultFormat`]. A number comes as
    /// its bytes, the most significant first.
    ///
    /// It refuses a value with another tag than the key's, or whose blocks are not clean.
    pub fn decrypt(&self, file: &[u8]) -> Result<Plaintext, Error> {
        let values = self.decrypt_rows(file, ResultFormat::Uint)?;
        let is_list = tfhe_type_name(file).is_some_and(|name| name.ends_with("List"));
        let mut values = join_halves(&values).filter(|_| !is_list).unwrap_or(values);
        Error::check_size("list of values", 1, values.len())?;
        Ok(values.remove(0))
    }

    /// Decrypts the result of a job that has rows, or each value of a list. It verifies no proof.
    ///
    /// Only [`ResultFormat::Halves`] changes what it gives, as such a file looks just like twice as
    /// many rows of 16 bytes.
    pub fn decrypt_rows(
        &self,
        file: impl Read,
        format: ResultFormat,
    ) -> Result<Vec<Plaintext>, Error> {
        let mut file = BufReader::new(file);
        let mut values = Vec::new();
        loop {
            let mut header = Vec::new();
            let mut start = file.by_ref().take(HEADER_LENGTH as u64);
            start.read_to_end(&mut header).map_err(|_| Error::Damaged)?;
            let kind = match FileKind::of(&header) {
                Ok(kind) => kind,
                Err(error) if values.is_empty() => return Err(error),
                Err(_) if header.is_empty() => break,
                Err(_) => return Err(Error::Damaged),
            };
            values.extend(self.decrypt_next(kind, header.chain(&mut file))?);
        }
        match format {
            ResultFormat::Halves => join_halves(&values)
                .ok_or(Error::UnfitFormat("halves are pairs of FheUint128, which these are not")),
            ResultFormat::Uint | ResultFormat::List => Ok(values),
        }
    }

    /// Decrypts the value or the list at the front of a file.
    fn decrypt_next(&self, kind: FileKind, file: impl Read) -> Result<Vec<Plaintext>, Error> {
        match if let FileKind::TfheRs(name) = &kind { name.as_str() } else { "" } {
            "FheBool" => {
                let value: FheBool = read(file, MAX_VALUE_BYTES)?;
                self.check_tag(value.tag())?;
                Ok(vec![boolean(&self.digits(&[value.into_raw_parts()])?)?])
            }
            "FheUint" => {
                let (radix, _, tag, _) =
                    read::<FheUint256>(file, MAX_VALUE_BYTES)?.into_raw_parts();
                self.check_tag(&tag)?;
                Ok(vec![integer(&self.digits(radix.blocks())?)?])
            }
            "FheInt" => {
                let (radix, _, tag, _) = read::<FheInt256>(file, MAX_VALUE_BYTES)?.into_raw_parts();
                self.check_tag(&tag)?;
                Ok(vec![integer(&self.digits(radix.blocks())?)?])
            }
            "CompressedCiphertextList" => self.decrypt_compressed(read(file, MAX_VALUE_BYTES)?),
            "CompactCiphertextList" => {
                self.decrypt_compact(Pieces::of_compact(&read(file, MAX_VALUE_BYTES)?))
            }
            "ProvenCompactCiphertextList" => {
                self.decrypt_compact(Pieces::of_proven(&read(file, MAX_VALUE_BYTES)?))
            }
            _ => Err(Error::WrongKind {
                expected: "a tfhe-rs boolean, integer or list",
                actual: kind,
            }),
        }
    }

    /// What each block holds.
    fn digits(&self, blocks: &[Ciphertext]) -> Result<Vec<u8>, Error> {
        let key = &self.secrets.wire_key;
        let digit = |block: &Ciphertext| {
            block::check_encoding(
                block.message_modulus,
                block.carry_modulus,
                block.atomic_pattern,
            )?;
            match block.ct.as_ref().split_last() {
                Some((&body, mask)) if mask.len() == key.len() => {
                    Ok(decode(phase(mask, body, key), BLOCK_BITS))
                }
                _ => Err(OTHER_PARAMETERS),
            }
        };
        blocks.iter().map(digit).collect()
    }

    fn decrypt_compressed(&self, list: CompressedCiphertextList) -> Result<Vec<Plaintext>, Error> {
        let (list, tag, _) = list.into_raw_parts();
        self.check_tag(&tag)?;
        let key = self.secrets.compression_key.as_ref().ok_or(Error::NoCompression)?;
        let list: ListMirror = mirror(&list);
        list.check(self.parameters())?;
        let digits = |packed: &PackedBlocks| {
            let glwe = packed.extract();
            Error::check_size("compression secret", glwe.get_mask().as_ref().len(), key.len())?;
            let size = glwe.polynomial_size();
            let mut phases = PlaintextList::new(0, PlaintextCount(size.0));
            decrypt_glwe_ciphertext(
                &GlweSecretKey::from_container(&key[..], size),
                &glwe,
                &mut phases,
            );
            let phases = phases.into_container().into_iter().take(packed.bodies_count().0);
            Ok(phases.map(|phase| decode(phase, COMPRESSED_BITS)).collect())
        };
        let digits: Vec<Vec<u8>> =
            list.packed.par_iter().map(digits).collect::<Result<_, Error>>()?;
        split(&digits.concat(), &list.values)
    }

    fn decrypt_compact(&self, list: Pieces) -> Result<Vec<Plaintext>, Error> {
        let Pieces { pieces, values, tag } = list;
        self.check_tag(&tag)?;
        let Secrets { wire_key, compact_key, .. } = &*self.secrets;
        let cast_dimension = compact_key.as_ref().map(|key| key.len());
        let CompactList { form, runs } =
            CompactList::with_dimensions(&pieces, &values, wire_key.len(), cast_dimension)?;
        let key = compact_key.as_ref().filter(|_| form.needs_casting).unwrap_or(wire_key);
        let mut digits: Vec<u8> =
            runs.par_iter().flat_map_iter(|(_, run)| decrypt_run(run, key)).collect();
        if form.blocks_per_ciphertext == 2 {
            digits = digits.iter().flat_map(|pair| [pair % 4, pair / 4]).collect();
        }
        split(&digits, &values)
    }

    fn check_tag(&self, tag: &Tag) -> Result<(), Error> {
        match tag.data() {
            actual if actual == self.secrets.tag => Ok(()),
            actual => Err(Error::WrongTag {
                expected: tags::describe(&self.secrets.tag),
                actual: tags::describe(actual),
            }),
        }
    }
}

/// Joins each two values into one, if all are halves of a digest.
pub fn join_halves(values: &[Plaintext]) -> Option<Vec<Plaintext>> {
    let join = |pair: &[Plaintext]| match pair {
        [Plaintext::Bytes(high), Plaintext::Bytes(low)]
            if high.len() == HALF_BYTES && low.len() == HALF_BYTES =>
        {
            Some(Plaintext::Bytes([&high[..], low].concat()))
        }
        _ => None,
    };
    values.chunks(2).map(join).collect()
}

/// What an LWE ciphertext holds, with its noise.
fn phase(mask: &[u64], body: u64, key: &[u64]) -> u64 {
    body.wrapping_sub(slice_wrapping_dot_product(mask, key))
}

/// What each ciphertext of a compact list's run holds. Each turns the run's mask by one more place.
fn decrypt_run(run: &[u32], key: &[u64]) -> Vec<u8> {
    let run: Vec<u64> = run.iter().copied().map(widen).collect();
    let (mask, bodies) = run.split_at(key.len());
    let decrypt = |(turn, &body): (usize, &u64)| {
        let (kept, wrapped) = mask.split_at(key.len() - turn);
        let negated = slice_wrapping_dot_product(wrapped, &key[..turn]);
        decode(phase(kept, body, &key[turn..]).wrapping_add(negated), BLOCK_BITS)
    };
    bodies.iter().enumerate().map(decrypt).collect()
}

/// Rounds a phase to its top `bits`.
fn decode(phase: u64, bits: u32) -> u8 {
    let shift = u64::BITS - bits;
    (phase.wrapping_add(1 << (shift - 1)) >> shift) as u8
}

/// Cuts a list's digits into its values.
fn split(mut digits: &[u8], kinds: &[DataKind]) -> Result<Vec<Plaintext>, Error> {
    let mut take = |count| digits.split_off(..count).ok_or(Error::Damaged);
    let value = |kind: &DataKind| match kind {
        DataKind::Boolean => boolean(take(1)?),
        DataKind::Unsigned(count) | DataKind::Signed(count) => integer(take(count.get())?),
        DataKind::String { .. } => Err(Error::UnfitValue("it is a tfhe-rs string")),
    };
    match kinds {
        [] => Err(Error::EmptyList),
        _ => kinds.iter().map(value).collect(),
    }
}

fn boolean(digits: &[u8]) -> Result<Plaintext, Error> {
    match digits {
        [bit @ (0 | 1)] => Ok(Plaintext::Boolean(*bit == 1)),
        _ => Err(Error::Garbled),
    }
}

/// Under a wrong key the digits are random, so some have carries.
fn integer(digits: &[u8]) -> Result<Plaintext, Error> {
    let (bytes @ [_, ..], []) = digits.as_chunks::<BLOCKS_PER_BYTE>() else {
        return Err(unsupported_width(digits.len()));
    };
    if digits.iter().any(|&digit| u64::from(digit) > block::BLOCK_DEGREE) {
        return Err(Error::Garbled);
    }
    let byte =
        |digits: &[u8; BLOCKS_PER_BYTE]| digits.iter().rfold(0, |byte, digit| byte << 2 | digit);
    Ok(Plaintext::Bytes(bytes.iter().rev().map(byte).collect()))
}
