//! Each number comes from another kind of setting, and stands out in the PTX.

use devvec::kernel::*;

mod helper;

include!(concat!(env!("OUT_DIR"), "/generated.rs"));

const fn number(text: Option<&str>, default: u32) -> u32 {
    let Some(text) = text else { return default };
    let Ok(number) = u32::from_str_radix(text, 10) else { panic!("no number") };
    number
}

const NUMBERS: [u32; 4] = [
    number(option_env!("SEED"), 7_001_001),
    number(option_env!("SCALE"), 7_002_001),
    if cfg!(fast) { 7_003_002 } else { 7_003_001 },
    helper::NUMBER,
];

#[pipeline]
pub fn numbers() -> impl Collection<[u32; 4]> {
    range(0..1u32).map(|index| NUMBERS.map(|number| number ^ index)).collect()
}
