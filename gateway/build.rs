//! The compiler notices a change to an embedded file, but not a new file.

fn main() {
    for folder in ["../clients/web", "../clients/js/src"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
