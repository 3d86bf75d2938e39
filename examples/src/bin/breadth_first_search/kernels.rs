use devvec::kernel::*;

/// The level of a vertex that has not been reached.
pub const UNSEEN: u32 = u32::MAX;

/// A directed graph in compressed sparse rows: vertex `v` has edges to `targets[offsets[v]..offsets[v + 1]]`.
#[derive(Clone, Copy, Argument)]
pub struct Graph<'a> {
    pub offsets: Slice<'a, u32>,
    pub targets: Slice<'a, u32>,
}

/// Gives this level to the frontier's neighbours that have none, and appends each of them once to the queue.
#[pipeline]
pub fn advance(
    graph: Graph<'_>,
    frontier: Slice<u32>,
    level: u32,
    levels: Atomics<u32>,
    queue: Atomics<u32>,
    queue_len: Atomics<u32>,
) -> impl Action {
    frontier
        .map(move |vertex| (graph.offsets[vertex as usize], graph.offsets[vertex as usize + 1]))
        .flat_map(|(start, end)| (end - start) as usize, move |(start, _), rank| graph.targets[start as usize + rank])
        .for_each(move |vertex| {
            // Most edges lead to a vertex that has been seen, which a load finds out more cheaply.
            if levels.load(vertex as usize) == UNSEEN && levels.compare_exchange(vertex as usize, UNSEEN, level).is_ok()
            {
                queue.store(queue_len.fetch_add(0, 1) as usize, vertex);
            }
        })
}
