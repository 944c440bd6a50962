//! Rebuilds when a file is added to an embedded folder. The compiler notices only changed files.

fn main() {
    for folder in ["../clients/web", "../clients/js/src"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
