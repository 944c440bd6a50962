#![no_main]

use std::{env, sync::LazyLock};

static PARSER: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let name = env::var("TIDINGS_FUZZ_PARSER").expect("tests/fuzz/run names the parser");
    tidings_fuzz::parser(&name).expect("there is such a parser")
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| PARSER(input));
