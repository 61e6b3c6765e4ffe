#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| rouse_fuzz::link::check(input));
