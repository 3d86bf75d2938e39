use devvec::kernel::*;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub struct Vertex {
    pub x: f32,
    pub y: f32,
}

impl Vertex {
    /// Any order that brings copies together will do, and that of the bits is total.
    pub fn key(&self) -> (u32, u32) {
        (self.x.to_bits(), self.y.to_bits())
    }
}

#[pipeline]
pub fn sort_vertices(vertices: SliceMut<Vertex>) -> impl Action {
    vertices.sort_by_key(Vertex::key)
}

#[pipeline]
pub fn distinct(sorted: Slice<Vertex>) -> impl Collection<Vertex> {
    sorted.dedup_by_key(Vertex::key).collect()
}

/// The place of each corner among the sorted vertices.
#[pipeline]
pub fn locate(sorted: Slice<Vertex>, corners: Slice<Vertex>) -> impl Collection<u32> {
    sorted.search_sorted(corners, |vertex, corner| vertex.key() < corner.key()).map(|index| index as u32).collect()
}
