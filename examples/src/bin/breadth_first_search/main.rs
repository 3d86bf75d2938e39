//! Breadth-first search of a graph whose degrees follow a power law. Each thread takes an edge, not a vertex, so that hubs
//! hold nothing up.

mod kernels;
mod search;

use std::collections::VecDeque;

use devvec::kernel::Random;
use devvec::prelude::*;
use kernels::UNSEEN;

const VERTICES: u32 = 5000;

fn main() -> devvec::Result<()> {
    let (mut offsets, mut targets) = (vec![0], Vec::new());
    for vertex in 0..VERTICES as usize {
        let degree = 2000 / Random::new(1).integer_at(vertex, 1..1000usize);
        targets.extend((targets.len()..).take(degree).map(|edge| Random::new(2).integer_at(edge, 0..VERTICES)));
        offsets.push(targets.len() as u32);
    }

    let device = Device::auto()?;
    let (on_device, edges) = (DeviceVec::from_slice(&device, &offsets)?, DeviceVec::from_slice(&device, &targets)?);
    let levels = search::levels(&on_device, &edges)?.to_vec()?;
    let deepest = levels.iter().filter(|&&level| level != UNSEEN).max();
    println!("{VERTICES} vertices and {} edges on {device}; the deepest level is {deepest:?}", targets.len());

    let (mut expected, mut queue) = (vec![UNSEEN; VERTICES as usize], VecDeque::from([0]));
    expected[0] = 0;
    while let Some(vertex) = queue.pop_front() {
        for &target in &targets[offsets[vertex] as usize..offsets[vertex + 1] as usize] {
            if expected[target as usize] == UNSEEN {
                expected[target as usize] = expected[vertex] + 1;
                queue.push_back(target as usize);
            }
        }
    }
    assert_eq!(levels, expected);
    Ok(())
}
