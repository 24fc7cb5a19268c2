//! Holds every instruction set to plain arithmetic on integers.

use fastrand::Rng;

use crate::scalar::{bit_reverse, multiply, power};
use crate::{Automorphism, Basis, InstructionSet, MAX_TERMS, NotCanonical, Poly, Prime, Table};
use crate::{WIDTH, ntt_primes};

/// On each instruction set, a basis with a prime of each size.
fn bases(sizes: &[f64], degree: usize) -> impl Iterator<Item = Basis> {
    let value = |(i, &bits)| ntt_primes(bits, degree).nth(i).expect("a prime");
    let values: Vec<u64> = sizes.iter().enumerate().map(value).collect();
    let sets = InstructionSet::available().into_iter();
    sets.map(move |set| values.iter().map(|&value| Prime::new(value, degree, set)).collect())
}

fn random_coefficients(rng: &mut Rng, bound: u64, degree: usize) -> Vec<i64> {
    (0..degree).map(|_| rng.i64(-(bound as i64)..=bound as i64)).collect()
}

/// A limb's residues, which must be centred.
fn residues(poly: &Poly, prime: &Prime) -> Vec<u64> {
    let values = poly.limb(prime).iter().flat_map(|line| line.0);
    let centred = |value: &f64| assert!(value.abs() <= (prime.value / 2 + 1) as f64);
    values.inspect(centred).map(|value| prime.reduce(value as i64)).collect()
}

fn assert_same(actual: &Poly, expected: &Poly) {
    assert_eq!(actual.basis(), expected.basis());
    for prime in actual.basis() {
        assert!(residues(actual, prime) == residues(expected, prime), "modulo {prime:?}");
    }
}

/// The values at the odd powers of `root`, in order, by the textbook's recursion.
fn evaluate(coefficients: &[u64], root: u64, p: u64) -> Vec<u64> {
    if coefficients.len() == 1 {
        return coefficients.to_vec();
    }
    let square = multiply(root, root, p);
    let [even, odd] = [0, 1].map(|parity| {
        evaluate(&coefficients[parity..].iter().copied().step_by(2).collect::<Vec<_>>(), square, p)
    });
    let points = std::iter::successors(Some(root), |&x| Some(multiply(x, square, p)));
    let value = |(k, x)| (even[k % even.len()] + multiply(odd[k % odd.len()], x, p)) % p;
    (0..coefficients.len()).zip(points).map(value).collect()
}

#[test]
fn the_transform_evaluates_and_is_undone_at_every_degree() {
    let mut rng = Rng::with_seed(1);
    for degree in (9..=15).map(|log| 1 << log) {
        for prime in bases(&[49.0, 26.0], degree).flatten() {
            let half = prime.value as i64 / 2;
            let extremes = (0..degree).map(|_| if rng.bool() { half } else { -half }).collect();
            let random = random_coefficients(&mut rng, prime.value / 2, degree);
            for coefficients in [vec![half; degree], extremes, random] {
                let poly = Poly::from_coefficients(&coefficients, &[prime]);
                let reduced: Vec<u64> = coefficients.iter().map(|&c| prime.reduce(c)).collect();
                let values = evaluate(&reduced, prime.root(), prime.value);
                let expected = (0..degree).map(|k| values[bit_reverse(k, degree)]);
                assert!(residues(&poly, prime).into_iter().eq(expected), "degree {degree}");
                assert!(poly.coefficients() == coefficients, "degree {degree}");
            }
        }
    }
}

/// Equal values make the inverse transform's sums as large as they can be.
#[test]
fn the_largest_constant_comes_back() {
    for basis in bases(&[49.0], 1 << 15) {
        let constant = basis[0].value as i64 / 2;
        let coefficients = Poly::zero(&basis).plus_integer(constant).coefficients();
        assert_eq!(coefficients[0], constant);
        assert!(coefficients[1..].iter().all(|&c| c == 0));
    }
}

#[test]
fn pointwise_operations_match_integers() {
    let mut rng = Rng::with_seed(2);
    for basis in bases(&[49.0, 30.0], 512) {
        let [a, b] = [(); 2].map(|()| Poly::uniform(&basis, |bytes| rng.fill(bytes)));
        let check = |actual: Poly, expected: fn(i128, i128) -> i128| {
            for &prime in &basis {
                let pairs = residues(&a, prime).into_iter().zip(residues(&b, prime));
                let exact = pairs.map(|(a, b)| expected(a.into(), b.into()));
                let reduced = exact.map(|x| x.rem_euclid(prime.value.into()) as u64);
                assert!(residues(&actual, prime).into_iter().eq(reduced));
            }
        };
        check(a.plus(&b), |a, b| a + b);
        check(a.minus(&b), |a, b| a - b);
        check(a.times(&b), |a, b| a * b);
        check(a.plus_integer(-1 << 60), |a, _| a - (1 << 60));
        check(a.times_integer(|prime| prime.reduce(-3 << 50)), |a, _| a * (-3 << 50));
        check(Poly::sum(&[&a, &b, &b]), |a, b| a + 2 * b);
        check(Poly::sum_of_products(&[(&a, &b); 40]), |a, b| 40 * a * b);
        let mut monomial = vec![0; 512];
        monomial[256] = 1;
        assert_same(&a.times_i(), &a.times(&Poly::from_coefficients(&monomial, &basis)));
    }
}

/// The largest prime gives the largest terms, and terms of one sign the largest sum.
#[test]
fn sums_of_the_largest_terms_are_exact() {
    let mut rng = Rng::with_seed(3);
    for basis in bases(&[49.0], 512) {
        let prime = basis[0];
        for sign in [1, -1].repeat(100) {
            let mut large = || prime.value as i64 / 2 - rng.i64(0..1 << 30);
            let (a, b) = (sign * large(), large());
            let [x, y] = [a, b].map(|value| Poly::zero(&basis).plus_integer(value));
            let sum = Poly::sum_of_products(&[(&x, &y); 2 * MAX_TERMS]);
            let exact = prime.product([prime.reduce(a), prime.reduce(b), 2 * MAX_TERMS as u64]);
            assert_eq!(residues(&sum, prime)[0], exact);
        }
    }
}

/// A polynomial whose coefficients need more than a word.
fn wide_poly(coefficients: &[i128], basis: &[&'static Prime]) -> Poly {
    Poly::build(basis, |prime| {
        let reduce = |c: &i128| (c % i128::from(prime.value)) as i64;
        let reduced: Vec<i64> = coefficients.iter().map(reduce).collect();
        Poly::from_coefficients(&reduced, &[prime]).limbs.remove(0).1
    })
}

fn product(basis: &[&Prime]) -> i128 {
    basis.iter().map(|prime| i128::from(prime.value)).product()
}

#[test]
fn lifting_keeps_the_centred_remainder() {
    let mut rng = Rng::with_seed(4);
    for basis in bases(&[49.0, 49.0, 27.0, 49.0, 25.0], 1 << 13) {
        for count in 1..=3 {
            let (from, to) = basis.split_at(count);
            let half = product(from) / 2;
            let mut coefficients: Vec<_> = (0..1 << 13).map(|_| rng.i128(-half..=half)).collect();
            let edge = half - (half >> 47);
            coefficients[..3].copy_from_slice(&[edge, -edge, 0]);
            let lifted = wide_poly(&coefficients, from).lift(from, to);
            assert_same(&lifted, &wide_poly(&coefficients, to));
        }
    }
}

#[test]
fn switching_the_modulus_rounds_to_nearest() {
    let mut rng = Rng::with_seed(5);
    for basis in bases(&[30.0, 35.0, 28.0, 26.0], 1 << 10) {
        let (from, to) = (&basis[..3], [basis[0], basis[3]]);
        let half = product(from) / 2;
        let coefficients: Vec<_> = (0..1 << 10).map(|_| rng.i128(-half..=half)).collect();
        let (above, below) = (-3 * product(&basis[3..]), product(&basis[1..3]));
        let scale = |c: &i128| (2 * c * above + below).div_euclid(2 * below);
        let expected: Vec<_> = coefficients.iter().map(scale).collect();
        let switched = wide_poly(&coefficients, from).switch_modulus(&to, -3);
        assert_same(&switched, &wide_poly(&expected, &to));
    }
}

#[test]
fn automorphisms_raise_x_to_their_power() {
    let mut rng = Rng::with_seed(6);
    let degree = 1 << 10;
    for basis in bases(&[49.0], degree) {
        let coefficients = random_coefficients(&mut rng, 1 << 40, degree);
        let rotations = [0, 1, 2, 3, 64, 200, 511].map(|steps| {
            (Automorphism::rotation(steps - 512, degree), power(5, steps as u64, 2048) as usize)
        });
        for (map, exponent) in rotations.iter().chain([&(Automorphism::conjugation(degree), 2047)])
        {
            let mut expected = vec![0; degree];
            for (k, &c) in coefficients.iter().enumerate() {
                expected[k * exponent % degree] = if (k * exponent) & degree == 0 { c } else { -c };
            }
            let image = map.apply(&Poly::from_coefficients(&coefficients, &basis));
            assert!(image.coefficients() == expected, "exponent {exponent}");
        }
    }
}

#[test]
fn a_table_stores_runs_once() {
    let basis = bases(&[49.0, 30.0], 512).next().expect("a basis");
    let columns = [32, 64].map(|step| {
        let coefficients: Vec<i64> = (0..512).map(|k| if k % step == 0 { k } else { 0 }).collect();
        Poly::from_coefficients(&coefficients, &basis)
    });
    let table = Table::new(&columns);
    assert_eq!(table.size(), 2 * 2 * 512 * size_of::<f64>() / (32 / WIDTH));
    for prime in basis {
        for i in 0..prime.lines() {
            assert_eq!(table.rows(prime).get(i), columns.each_ref().map(|c| c.limb(prime)[i]));
        }
    }
}

#[test]
fn packed_bytes_come_back_and_others_are_refused() {
    let mut rng = Rng::with_seed(7);
    let basis = bases(&[49.0, 25.3], 512).next().expect("a basis");
    let poly = Poly::uniform(&basis, |bytes| rng.fill(bytes));
    let mut bytes = vec![0; 512 * (49 + 26) / 8];
    poly.pack_into(&mut bytes);
    assert_same(&Poly::unpack(&bytes, &basis).expect("a polynomial"), &poly);
    assert_eq!(Poly::unpack(&bytes[1..], &basis).err(), Some(NotCanonical));
    bytes[..8].copy_from_slice(&basis[0].value.to_le_bytes());
    assert_eq!(Poly::unpack(&bytes, &basis).err(), Some(NotCanonical));
}
