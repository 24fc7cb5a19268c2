//! What the programs print, and how they end.

use std::process::Command;

use veilhash_runtime::{exit_on_panic, printable};

#[test]
fn characters_that_steer_a_terminal_become_spaces() {
    let controls = "\0\n\r\u{1b}\u{7f}\u{9b}";
    let formats = "\u{ad}\u{61c}\u{200b}\u{200f}\u{202e}\u{2066}\u{feff}\u{e0041}";
    let separators = "\u{2028}\u{2029}";
    for character in [controls, formats, separators].concat().chars() {
        assert_eq!(printable(&format!("a{character}b"), 10), "a b", "{character:?}");
    }
}

#[test]
fn other_text_is_only_cut_to_length() {
    assert_eq!(printable("é \"שלום\" 2⁻¹²⁸ 杂凑", 100), "é \"שלום\" 2⁻¹²⁸ 杂凑");
    assert_eq!(printable("杂凑值", 2), "杂凑");
}

/// Runs itself as a child process, which is the one that panics.
#[test]
fn a_panic_in_a_task_ends_the_process() {
    if std::env::var_os("IS_CHILD").is_some() {
        exit_on_panic();
        let runtime = tokio::runtime::Runtime::new().unwrap();
        runtime.block_on(runtime.spawn(async { panic!("the task gave up") })).unwrap_err();
        return;
    }
    let child = Command::new(std::env::current_exe().unwrap())
        .args(["a_panic_in_a_task_ends_the_process", "--nocapture"])
        .env("IS_CHILD", "1")
        .output()
        .unwrap();
    assert_eq!(child.status.code(), Some(101));
    assert!(String::from_utf8(child.stderr).unwrap().contains("the task gave up"));
}
