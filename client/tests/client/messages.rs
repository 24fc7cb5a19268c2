//! Arrays, tuples, sorted pairs and signed messages, and input that is easy to misread.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use veilhash::alloy_primitives::{B256, eip191_hash_message, keccak256};

use crate::support::*;

fn simulate(arguments: &[&str]) -> Result<String, String> {
    piped(arguments, b"")
}

fn piped(arguments: &[&str], input: &[u8]) -> Result<String, String> {
    run_in(
        tempfile::tempdir().unwrap().path(),
        &[&["hash", "--simulate"], arguments].concat(),
        input,
    )
}

fn line(digest: B256) -> Result<String, String> {
    Ok(format!("{digest}\n"))
}

#[test]
fn a_dash_reads_a_message_as_if_it_were_typed() {
    assert!(piped(&["-"], b"0xbeef\n").unwrap().starts_with("0x50cc9609"));
    for (input, message) in [
        (&b"0xbeef"[..], &[0xbe, 0xef][..]),
        (b"\xef\xbb\xbf0xbeef\r\n", &[0xbe, 0xef]),
        (b"two\nlines\n\n", b"two\nlines\n"),
        (b"\xff\xfeh\0i\0\r\0\n\0", b"hi"),
        (b"-\n", b"-"),
        (b"", b""),
    ] {
        assert_eq!(piped(&["-"], input), line(keccak256(message)), "{input:?}");
    }
    assert_eq!(simulate(&["--text", "-"]), line(keccak256("-")));
    assert_refused(piped(&["-"], b"\xff\n"), "--file -");
    assert_refused(piped(&["-"], b"uint256:1\n"), "--abi");
}

#[test]
fn a_value_without_a_layout_is_not_taken_for_text() {
    for value in
        ["uint256:1", "uint256: 1", "address:0x12", "public:bool:true", "(uint8,string):(5,hi)"]
    {
        for flag in ["--abi", "--packed", "--text"] {
            assert_refused(simulate(&[value]), flag);
        }
        assert_eq!(simulate(&["--text", value]), line(keccak256(value)));
    }
    for prose in ["https://a.example", "address: 5 Main St", "string: a thin rope"] {
        assert_eq!(simulate(&[prose]), line(keccak256(prose)));
    }
}

#[test]
fn a_ciphertexts_name_is_not_hashed() {
    let home = home_with_key();
    let run = |line: &str| run_in(home.path(), &line.split(' ').collect::<Vec<_>>(), b"");
    run("encrypt hello -o notes.ct").unwrap();
    for part in ["string:@notes.ct", "string:@notes.ct#1", "string[]:[a,@notes.ct]", "uint8:@none"]
    {
        assert_refused(run(&format!("hash --simulate --abi {part}")), "`submit`");
    }
    assert_eq!(
        run("hash --simulate --packed public:string:@notes.ct"),
        line(keccak256("@notes.ct"))
    );
}

#[test]
fn an_address_in_mixed_case_must_pass_its_checksum() {
    let right = "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed";
    let wrong = "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAee";
    for text in [right, &right[2..], &right.to_lowercase(), &right.to_uppercase()] {
        let digest = simulate(&["--packed", &format!("address:{text}")]);
        assert_eq!(digest, line(keccak256(hex::decode(&right[2..]).unwrap())), "{text}");
    }
    assert_refused(simulate(&["--abi", &format!("address:{wrong}")]), "ERC-55");
    assert_refused(simulate(&["--abi", &format!("address[]:[{right},{wrong}]")]), "ERC-55");
}

#[test]
fn arrays_and_tuples_are_written_as_for_cast() {
    assert!(simulate(&["--packed", "uint16[]:[7,9]"]).unwrap().starts_with("0xae629933"));
    assert!(simulate(&["--abi", "uint16[]:[7,9]"]).unwrap().starts_with("0x69f3a7d6"));
    assert!(simulate(&["--abi", "(uint8,string):(5,hi)"]).unwrap().starts_with("0x713580c3"));
    for (kind, text) in [
        ("int8[2][]", " [ [-1, 2], [3, -4] ] "),
        ("uint256[]", "[]"),
        ("uint256[]", "[1.5 ether, 0x10]"),
        ("string[]", r#"["a, b]", '"', "", c d, é:1]"#),
        ("(bytes,(bool,bytes2[1]))[]", "[(0x,(true,[0x0102]))]"),
        ("uint8[][]", "[[],[1]]"),
    ] {
        let value = kind.parse::<DynSolType>().unwrap().coerce_str(text.trim()).unwrap();
        let expected = line(keccak256(DynSolValue::Tuple(vec![value]).abi_encode_params()));
        assert_eq!(simulate(&["--abi", &format!("{kind}:{text}")]), expected, "{text}");
        assert_eq!(simulate(&["--abi", &format!("public:{kind}:{text}")]), expected, "{text}");
    }
    for (arguments, words) in [
        (["--abi", "uint8[]:[1,256]"], "\"256\" is not a valid uint8"),
        (["--abi", "uint8[]:1,2"], "is written as [uint8,…]"),
        (["--abi", "uint8[]:[[1,2]]"], "is written as"),
        (["--abi", "uint8[3]:[1,2]"], "takes 3 elements, not 2"),
        (["--abi", "(uint8,string):(5,a,b)"], "quotes around a string"),
        (["--packed", "string[]:[a,b]"], "abi.encodePacked refuses"),
    ] {
        assert_refused(simulate(&arguments), words);
    }
}

#[test]
fn a_sorted_pair_has_one_digest_in_either_order() {
    let [low, high] = [B256::with_last_byte(9), B256::repeat_byte(1)];
    let expected = line(keccak256([low, high].concat()));
    let [low, high] = [format!("bytes32:{low}"), format!("public:bytes32:{high}")];
    assert_eq!(simulate(&["--sorted", &low, &high]), expected);
    assert_eq!(simulate(&["--sorted", &high, &low]), expected);
    assert_refused(simulate(&["--sorted", &low, "uint8:1"]), "two parts of 32 bytes");

    let encrypt = ["encrypt", "-o", "pair.ct", "--sorted", &low, &high];
    assert_refused(run_in(home_with_key().path(), &encrypt, b""), "`submit`");
}

#[test]
fn eip191_counts_a_messages_bytes() {
    for (text, message) in [
        ("Sign in as é", "Sign in as é".as_bytes()),
        ("address: me", b"address: me"),
        ("0xbeef", &[0xbe, 0xef]),
        ("", b""),
    ] {
        assert_eq!(simulate(&["--eip191", text]), line(eip191_hash_message(message)), "{text}");
    }
    assert_eq!(piped(&["--eip191", "-"], b"a\nb\n"), line(eip191_hash_message("a\nb")));
}

#[test]
fn a_sign_extension_has_a_plan_under_a_tfhe_rs_key() {
    let plan =
        run(&["plan", "--json", "--parameters=tfhe-rs", "--abi", "public:uint256:5", "int8:1"]);
    let plan: serde_json::Value = serde_json::from_str(&plan.unwrap()).unwrap();
    assert!(plan["log2_failure_per_bootstrap"].as_f64().unwrap() <= -128.0);
}
