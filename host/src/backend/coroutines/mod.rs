//! Runs a grid on the host: every kernel on the emulator, and block kernels on the CPU.
//!
//! Each GPU thread is a coroutine that gives way at barriers, warp exchanges and atomics. On the emulator a few blocks are resident at
//! once; which start first and which warp runs next is random.

use std::ops::Range;

use devvec_gpu::machine::{self, Place};

use self::block::Block;
use self::running::Running;
use super::{ONE_RESIDENT_BLOCK, Shape, Switches, unwind};
use crate::error::Stop;

mod block;
mod races;
mod running;
mod shared;

/// What the emulator's memory holds before it is written.
pub const POISON: u8 = 0xa5;

/// So many turns of spin loops, while nothing else happens, are a deadlock.
const PATIENCE: u32 = 300_000;

/// What the emulator adds to a run.
#[derive(Clone, Copy)]
pub struct Checks<'a> {
    /// Picks the order of the threads.
    pub seed: u64,
    /// Which variant of the kernel runs.
    pub variant: Place,
    pub switches: &'a Switches,
    /// Gives the live allocation that holds an address.
    pub allocation: &'a dyn Fn(usize) -> Option<Range<usize>>,
}

#[derive(Debug)]
pub enum Failure {
    /// The kernel faulted, as it might on a GPU.
    Stopped(Stop),
    /// The kernel did what a GPU would punish with a hang or a wrong result.
    BrokenRule(String),
}

/// Runs the blocks of these numbers.
pub fn run(shape: Shape, numbers: Range<u32>, checks: Option<Checks>, kernel: &dyn Fn()) -> Result<(), Failure> {
    let running = Running::new(shape, checks);
    let resident = checks.map_or(1, |Checks { switches, .. }| {
        let forced = [(ONE_RESIDENT_BLOCK, 1), ("two resident blocks", 2), ("many resident blocks", 150)];
        let forced = forced.into_iter().find_map(|(name, blocks)| switches.is_forced(name).then_some(blocks));
        forced.unwrap_or_else(|| 2 + running.random(4))
    });
    let mut blocks = Vec::from_iter((0..numbers.len().min(resident)).map(|_| Block::new(shape, checks.is_some())));
    // The outer `catch` is what makes the panic hook note the place of a thread's panic.
    let outcome =
        unwind::catch(|| machine::emulate(&running, || interleave(&mut blocks, numbers.collect(), &running, kernel)));
    blocks.iter_mut().for_each(Block::end);
    outcome.map_err(Failure::Stopped)?
}

/// As on a GPU, a fault ends the thread's own block and any that spin, and the others run on.
fn interleave(
    blocks: &mut Vec<Block>,
    mut waiting: Vec<u32>,
    running: &Running,
    kernel: &dyn Fn(),
) -> Result<(), Failure> {
    let (mut outcome, mut spins) = (Ok(()), 0);
    while !blocks.is_empty() {
        let index = running.random(blocks.len());
        let block = &mut blocks[index];
        // A burst, so that one block can get far ahead of another.
        for _ in 0..1 << running.random(7) {
            let count = block.active_warps().count();
            let Some(warp) = block.active_warps().nth(running.random(count.max(1))) else {
                block.end();
                spins = 0;
                if waiting.is_empty() {
                    blocks.swap_remove(index);
                } else {
                    block.start(waiting.swap_remove(running.random(waiting.len())), running, kernel);
                }
                break;
            };
            match block.step(warp, running) {
                Ok(false) => {}
                Ok(true) if outcome.is_err() => block.end(),
                Ok(true) if spins == PATIENCE => return Err(Failure::BrokenRule("deadlock: every block spins".into())),
                Ok(true) => {
                    spins += 1;
                    break;
                }
                Err(failure @ Failure::Stopped(_)) => {
                    outcome = outcome.and(Err(failure));
                    block.end();
                }
                Err(failure) => return Err(failure),
            }
        }
    }
    outcome
}
