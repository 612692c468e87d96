//! Each property on its seeds, and on the same splices of them every time.

use std::path::Path;
use std::{fs, panic};

use fastrand::Rng;

fn holds(target: &str, cases: usize, check: fn(&[u8]) -> bool) {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("seeds")
        .join(target);
    let mut seeds: Vec<_> = directory
        .read_dir()
        .unwrap()
        .map(|seed| fs::read(seed.unwrap().path()).unwrap())
        .collect();
    seeds.sort();
    let mut rng = Rng::with_seed(1);
    let inputs = seeds
        .iter()
        .cloned()
        .chain((0..cases).map(|_| splice(&seeds, &mut rng)));
    let goes_deep = |input: &Vec<u8>| {
        panic::catch_unwind(|| check(input))
            .unwrap_or_else(|_| panic!("the input was {}", input.escape_ascii()))
    };
    let deep = inputs.filter(goes_deep).count();
    assert!(
        deep > cases / 50,
        "only {deep} inputs reached the deepest properties"
    );
}

/// A seed, with a few short runs of it replaced by runs of others or by random bytes.
fn splice(seeds: &[Vec<u8>], rng: &mut Rng) -> Vec<u8> {
    let run_in = |bytes: &[u8], rng: &mut Rng| {
        let (start, longest) = (rng.usize(..=bytes.len()), 1 << rng.u8(..5));
        start..bytes.len().min(start + rng.usize(..=longest))
    };
    let mut input = rng.choice(seeds).unwrap().clone();
    for _ in 0..rng.u8(1..4) {
        let donor = rng.choice(seeds).unwrap();
        let graft = if rng.u8(..8) == 0 {
            vec![rng.u8(..)]
        } else {
            donor[run_in(donor, rng)].to_vec()
        };
        input.splice(run_in(&input, rng), graft);
    }
    input
}

macro_rules! targets {
    ($($target:ident: $cases:literal),*) => {$(
        #[test]
        fn $target() {
            holds(stringify!($target), $cases, toolpen_fuzz::$target::check);
        }
    )*};
}

targets!(capabilities: 2000, framing: 5000, manifests: 5000, patches: 2000, paths: 500);
