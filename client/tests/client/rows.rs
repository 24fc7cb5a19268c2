//! `--lines`, `--rows` and `merkle`, as far as they go without a server.

use std::fs;

use alloy_dyn_abi::DynSolValue;
use veilhash::alloy_primitives::{Address, B256, U256, keccak256};

use crate::support::*;

const ONE: &str = "0x1111111111111111111111111111111111111111";
const TWO: &str = "0x2222222222222222222222222222222222222222";
const AIRDROP: &str = "--abi address=owner uint256=amount";

/// Runs a command line in which `FILE` names a file with these contents.
fn run_on(contents: impl AsRef<[u8]>, line: &str) -> Result<String, String> {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("FILE"), contents).unwrap();
    run_in(home.path(), &line.split(' ').collect::<Vec<_>>(), b"")
}

fn rows(contents: impl AsRef<[u8]>, parts: &str) -> Result<String, String> {
    run_on(contents, &format!("hash --simulate --rows FILE {parts}"))
}

fn digests<Message: AsRef<[u8]>>(messages: &[Message]) -> Result<String, String> {
    Ok(messages.iter().map(|message| format!("{}\n", keccak256(message))).collect())
}

fn encoded(owner: &str, amount: u64) -> Vec<u8> {
    let owner: Address = owner.parse().unwrap();
    DynSolValue::Tuple(vec![owner.into(), U256::from(amount).into()]).abi_encode_params()
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn each_line_is_a_message_as_if_typed() {
    let expected = digests(&[&b"hello"[..], b"", &[0xbe, 0xef], "é, \"b\" ".as_bytes()]);
    let text = "hello\n\n0xbeef \né, \"b\" ";
    let windows = text.replace('\n', "\r\n") + "\r\n";
    let files = [text.into(), format!("{text}\n\n\n").into(), format!("\u{feff}{windows}").into()];
    for file in files.into_iter().chain([utf16(&windows)]) {
        assert_eq!(run_on(file, "hash --simulate --lines FILE"), expected);
    }
    let home = tempfile::tempdir().unwrap();
    let piped = run_in(home.path(), &["hash", "--simulate", "--lines", "-"], text.as_bytes());
    assert_eq!(piped, expected);
}

#[test]
fn a_bad_line_is_named_and_nothing_is_printed() {
    for (file, words) in [
        (&b"a\n\n0x123\n"[..], "FILE: line 3: the message starts with 0x"),
        (b"0xProject\n", "as text, use --rows with a string column"),
        (b"a\ncaf\xe9\n", "line 2: it is not clean UTF-8"),
        (b"a\0\n\0", "line 1: it is not clean UTF-8"),
        (b"a\rb\r", "line 1: it holds a carriage return"),
        (&[b'a'; 131_073], "line 1: the message has 131073 bytes"),
        (&[b'a'; 300_000], "line 1: it is longer than the limit"),
        (b"\n", "FILE: it has no rows"),
    ] {
        assert_refused(run_on(file, "hash --simulate --lines FILE"), words);
    }
}

#[test]
fn text_that_is_not_what_it_looks_like_gets_a_warning() {
    let home = tempfile::tempdir().unwrap();
    for (file, source, warning) in [
        ("a\nb\n", "--lines=-", ""),
        ("a\nb \n", "--lines=-", "line 2 has a space at its start or end"),
        ("a\n\nb\n", "--lines=-", "line 2 has no text"),
        ("a\nb\u{a0}c\n", "--rows=-", "line 2 has a no-break space"),
        ("a\r\n\"b\r\nc\"\r\n", "--rows=-", "line 2 has a Windows line end"),
        ("a\ne\u{301}\n", "--rows=-", "line 2 has an accent"),
    ] {
        let mut arguments = vec!["hash", "--simulate", source];
        arguments.extend((source == "--rows=-").then_some("--packed=string=a"));
        let output = run_after("exec 2>&1", home.path(), &arguments, file.as_bytes()).unwrap();
        assert!(output.contains(warning), "{output}");
        assert_eq!(output.contains("warning"), !warning.is_empty());
    }
}

#[test]
fn options_apply_to_each_row() {
    let lines =
        |options| run_on("hello\nworld\n", &format!("hash --simulate --lines FILE {options}"));
    assert_eq!(lines("--slice 1..3").unwrap(), "0x8aff\n0x52c9\n");
    assert_eq!(lines("--slice 1..3 --equals 0x8aff").unwrap(), "true\nfalse\n");
    assert_eq!(lines("--slice 1..3 --json").unwrap(), "[\n  \"0x8aff\",\n  \"0x52c9\"\n]\n");
    assert_refused(lines("--slice 0..33"), "error: the slice");
}

#[test]
fn a_table_gives_the_same_digests_however_it_was_saved() {
    let expected = digests(&[encoded(ONE, 1200), encoded(TWO, 7)]);
    let mut files: Vec<Vec<u8>> = [
        "owner,amount\nONE,1200\nTWO,7",
        "\u{feff}owner,amount\r\nONE,1200\r\nTWO,7\r\n",
        "owner,amount\rONE,1200\rTWO,7\r",
        "owner,amount\nONE,1.200000000000000000e+03\nTWO,7.000000000000000000e+00\n",
        "owner;amount;note\nONE;1200,00;a, b\nTWO;7\n;;\n",
        "sep=|\nowner|amount\nONE|1200\nTWO|7\n",
        "Airdrop, by owner\n\n# owner\n,\n Amount ,OWNER\n1.200E+03,ONE\n\n  \n7.0,TWO,\n",
        "note, \"owner\", amount\n\"a\n\"\"b\"\", c\" , ONE , 1200\n, \"TWO\", 0x7\n",
    ]
    .map(|text| text.replace("ONE", ONE).replace("TWO", TWO).into())
    .into();
    files.push(utf16(&format!("owner\tamount\r\n{ONE}\t1200\r\n{TWO}\t7\r\n")));
    let windows_1252 = b"name,owner,amount\nRen\xe9,";
    files.push([windows_1252, format!("{ONE},1200\n,{TWO},7\n").as_bytes()].concat());
    for file in files {
        assert_eq!(rows(&file, AIRDROP), expected, "{}", String::from_utf8_lossy(&file));
    }
}

#[test]
fn columns_mix_with_other_parts() {
    let file = "name,ok,list\n Al ,TRUE,\"[7,9]\"\n\" @b=c\",false,[]\n";
    let parts = "--packed string=name public:string:x=y public:bool=ok uint8[]=list";
    let word = |number: u8| B256::with_last_byte(number).to_vec();
    let first = [b"Alx=y\x01".to_vec(), word(7), word(9)].concat();
    assert_eq!(rows(file, parts), digests(&[first, b" @b=cx=y\0".to_vec()]));
}

#[test]
fn a_cell_that_could_be_misread_is_refused_with_its_line_and_column() {
    for (cell, words) in [
        ("1.23457E+18", "rounded"),
        ("5E+18", "rounded"),
        ("\"1,23457E+18\"", "rounded"),
        ("1.5e18", "rounded"),
        ("1.2345678901234568e+16", "rounded"),
        ("\"1,000\"", "ambiguous"),
        ("1.000", "ambiguous"),
        ("1\u{a0}000", "separators"),
        ("1.5", "not a whole number"),
        ("-1", "not a valid uint256"),
        ("#DIV/0!", "not a valid uint256"),
        ("", "empty"),
        ("@amount.ct", "`submit`"),
    ] {
        let file = format!("owner,amount,note\r\n{ONE},1,\"a\r\nb\"\r\n\r\n{TWO},{cell}\r\n");
        assert_refused(rows(&file, AIRDROP), "FILE: line 5: column \"amount\": ");
        assert_refused(rows(&file, AIRDROP), words);
    }
}

#[test]
fn an_element_is_read_as_a_cell_of_its_type_is() {
    for cell in ["[1,1.23457E+18]", "[1,'1.23457E+18']"] {
        assert_refused(rows(format!("a\n\"{cell}\"\n"), "--abi uint256[]=a"), "rounded");
    }
    let tuple = rows("a\n\"(1e5,TRUE,1.2E+01)\"\n", "--packed (string,bool,uint8)=a");
    assert_eq!(tuple, digests(&[b"1e5\x01\x0c"]));
    for (cell, part) in [("[@FILE]", "--abi string[]=a"), ("@FILE#1", "--abi string=a")] {
        assert_refused(rows(format!("a\n{cell}\n"), part), "`submit`");
    }
}

#[test]
fn a_table_that_could_be_misread_is_refused() {
    for (file, words) in [
        ("name,amount,Amount\na,1,2\n", "columns 2 and 3 are both named \"amount\""),
        ("Title\nname;value\na;1\n", "no column named \"amount\"; line 2 has name, value"),
        ("name,amount\na,1,000\n", "line 2: it has 3 cells, but the header has 2"),
        ("name,amount,note\na,1,000,\n", "line 2: it has 4 cells"),
        ("name,amount,note\na,1,\"x\nb,2,y\n", "line 2: a quote is never closed"),
        ("name,amount,note\na,1,\"x\nb,2,\"y\"\n", "line 2: text follows a cell's closing quote"),
        ("name,amount\na,1\nname,amount\n", "line 3: it repeats the header"),
        ("name,amount\na,1\nTotal,1\n", "line 3: it is a row of totals"),
        ("name,amount\n,\n", "it has no rows"),
        ("", "it is empty"),
        ("PK\x03\x04\x14\0", "save the sheet as CSV"),
    ] {
        assert_refused(rows(file, "--abi string=name uint256=amount"), words);
    }
    let titled = rows("Names,\n,\nid,names\n1,bob\n", "--abi string=names");
    assert_refused(titled, "line 3: it looks like the header, but the title on line 1");
    assert_refused(run(&["hash", "--simulate", "--abi", "uint8=a"]), "with --rows");
    assert_refused(rows("a\n1\n", "--abi uint8:1"), "a part that names a column");
    assert_refused(rows("a\n1\n", "hello"), "--rows needs --abi or --packed");
}

#[test]
fn the_root_of_the_example_that_openzeppelin_publishes() {
    let file = format!("owner,amount\n{ONE},5000000000000000000\n{TWO},2.5 ether\n");
    let merkle =
        |options| run_on(&file, &format!("merkle --simulate {options}--rows FILE {AIRDROP}"));
    let root = "0xd4dee0beab2d53f2cc83e567171bd2820e49898130a22622b10ead383e90bd77\n";
    assert_eq!(merkle("").unwrap(), root);
    assert_eq!(merkle("--slice 0..2 --equals 0xd4de ").unwrap(), "true\n");
    assert_refused(merkle("--algorithm sha256 "), "its hash is keccak256");
}

#[test]
fn a_tree_of_any_size_has_the_shape_of_the_standard_one() {
    for count in [1, 3, 5, 6, 7, 8, 37] {
        // The leaves fill an array from its end, and node i joins nodes 2i + 1 and 2i + 2.
        let mut tree = vec![B256::ZERO; count - 1];
        tree.extend((0..count as u64).rev().map(|row| keccak256(keccak256(encoded(ONE, row)))));
        for node in (0..count - 1).rev() {
            let (left, right) = (tree[2 * node + 1], tree[2 * node + 2]);
            tree[node] = keccak256([left.min(right), left.max(right)].concat());
        }
        let rows: String = (0..count).map(|row| format!("{ONE},{row}\n")).collect();
        let line = format!("merkle --simulate --rows FILE {AIRDROP}");
        assert_eq!(run_on(format!("owner,amount\n{rows}"), &line), Ok(format!("{}\n", tree[0])));
    }
}

#[test]
fn a_plan_is_for_the_whole_job() {
    let plan = |count: usize, options: &str| -> serde_json::Value {
        let line = format!("plan --json --rows FILE --abi uint256=a{options}");
        serde_json::from_str(&run_on(format!("a\n{}", "1\n".repeat(count)), &line).unwrap())
            .unwrap()
    };
    let number = |plan: &serde_json::Value, field: &str| plan[field].as_f64().unwrap();
    for (engine, rows_per_group) in [("gates", 1), ("batch", 256)] {
        let [one, four] =
            [1, 4].map(|groups| plan(groups * rows_per_group, &format!(" --engine {engine}")));
        assert_eq!(
            (&four["engine"], &four["rows"]),
            (&engine.into(), &(4 * rows_per_group).into())
        );
        assert_eq!(number(&four, "bootstraps"), 4.0 * number(&one, "bootstraps"));
        assert!((number(&four, "log2_failure") - number(&one, "log2_failure") - 2.0).abs() < 0.11);
        assert!(number(&one, "estimated_seconds") > 0.0);
    }
    let [each, tree] = ["", " --merkle"].map(|options| plan(4, options));
    assert_eq!(tree["engine"], "gates");
    // Two hashes for each of four leaves, and one for each of three nodes.
    let hashes = 4.0 * number(&tree, "bootstraps") / number(&each, "bootstraps");
    assert_eq!(hashes.round(), 11.0);
    assert_refused(run(&["plan", "a", "--engine=batch", "--algorithm=sha256"]), "sha256");
}

#[test]
fn encrypted_rows_decrypt_a_line_each_unless_their_file_is_damaged() {
    let home = home_with_key();
    let run =
        |line: &str, input: &[u8]| run_in(home.path(), &line.split(' ').collect::<Vec<_>>(), input);
    let several_polynomials = format!("0x{}\n", hex::encode(Vec::from_iter(0..=200u8)));
    fs::write(home.path().join("long"), &several_polynomials).unwrap();
    run("encrypt --lines long -o rows.ct", b"").unwrap();
    assert_eq!(run("decrypt rows.ct", b"").unwrap(), several_polynomials);
    run("encrypt --lines - -o rows.ct", b"a\n\n0xbeef\n").unwrap();
    assert_refused(run("encrypt --lines - -o rows.ct", b"a\n0x1\n"), "standard input: line 2");
    assert_eq!(run("decrypt rows.ct", b"").unwrap(), "0x61\n0x\n0xbeef\n");

    let file = fs::read(home.path().join("rows.ct")).unwrap();
    assert!(file.starts_with(b"VEILHASHrowsin\x01\x00"));
    fs::write(home.path().join("cut.ct"), &file[..file.len() - 41]).unwrap();
    assert_refused(run("decrypt cut.ct", b""), "cut.ct: the file is damaged or cut short");
    assert_eq!(run("key id", b"").unwrap().trim(), KEY.0.id().to_string());
}
