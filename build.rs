//! Generates the plug-in list from the module declarations in `src/systems/mod.rs`.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    // The bundled models are embedded in the binary.
    println!("cargo::rerun-if-changed=models");
    let modules = include_str!("src/systems/mod.rs").lines();
    let names = modules.filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(';'));
    let plugins: String = names.map(|name| format!("{name}::PLUGIN,")).collect();
    let output_directory = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(
        Path::new(&output_directory).join("plugins.rs"),
        format!("[{plugins}]"),
    )
}
