//! Runs the commands in README.md and docs/bugs.md, and compares the results with the text.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::support::{CommandOutput, run_rollcheck};

fn run_command_line(arguments: &str) -> CommandOutput {
    let words = shlex::split(arguments).unwrap();
    run_rollcheck(&words.iter().map(String::as_str).collect::<Vec<_>>(), "")
}

/// Returns the text of each fenced code block of `language` in `page`.
fn extract_code_blocks(page: &str, language: &str) -> Vec<String> {
    let mut events = Parser::new(page);
    let mut blocks = Vec::new();
    while let Some(event) = events.next() {
        if matches!(&event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))) if &**name == language)
        {
            let texts = events.by_ref().map_while(|event| match event {
                Event::Text(text) => Some(text.to_string()),
                _ => None,
            });
            blocks.push(texts.collect());
        }
    }
    blocks
}

/// Each `console` block in `page` is a command followed by a subsequence of its stdout lines.
fn assert_transcripts_match(page: &str) {
    let transcripts = extract_code_blocks(page, "console");
    assert!(!transcripts.is_empty());
    for transcript in transcripts {
        let (command, expected) = transcript.split_once('\n').unwrap();
        let output = run_command_line(command.strip_prefix("$ rollcheck ").unwrap());
        let mut printed = output.stdout.lines();
        for line in expected
            .lines()
            .filter(|line| !line.is_empty() && *line != "…")
        {
            assert!(
                printed.any(|actual| actual == line),
                "{command} does not print: {line}\n{}",
                output.stdout
            );
        }
    }
}

#[test]
fn tutorial_transcripts_match_output() {
    assert_transcripts_match(include_str!("../../docs/tutorial.md"));
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn readme_commands_match_documented_output() {
    let readme = include_str!("../../README.md");
    assert_transcripts_match(readme);

    let commands = extract_code_blocks(readme, "sh").concat();
    assert!(commands.contains("\ncargo test"));
    let prefixes = ["cargo run --release -- ", "rollcheck "];
    let commands = commands
        .lines()
        .filter_map(|line| prefixes.iter().find_map(|p| line.strip_prefix(p)));
    let commands: Vec<&str> = commands.collect();
    assert!(commands.len() > 3);
    for command in commands {
        let (output, fails) = (run_command_line(command), command.contains("exits 1"));
        assert_eq!(
            output.code,
            i32::from(fails),
            "{command}: {}",
            output.stderr
        );
    }
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn documented_commands_detect_each_listed_bug() {
    let page = include_str!("../../docs/bugs.md");
    let commands = Parser::new(page).filter_map(|event| match event {
        Event::Code(code) => code.strip_prefix("rollcheck ").map(str::to_owned),
        _ => None,
    });
    let commands: Vec<String> = commands.collect();
    assert!(commands.len() > 15);
    for command in commands {
        let output = run_command_line(&command);
        let is_detected =
            output.stdout.contains(" violated: ") || output.stdout.contains("witnesses unreached");
        assert!(output.code == 0 && is_detected, "{command}: {output:?}");
    }
}
