//! Turns triangles that each have their own three corners into a list of distinct vertices and indices into it.

mod kernels;

use devvec::prelude::*;
use kernels::Vertex;

const SIDE: u16 = 60;

/// The two triangles of one square of a grid.
fn square(column: u16, row: u16) -> [Vertex; 6] {
    [(0, 0), (1, 0), (0, 1), (1, 0), (1, 1), (0, 1)]
        .map(|(right, up)| Vertex { x: (column + right).into(), y: (row + up).into() })
}

fn main() -> devvec::Result<()> {
    let triangles: Vec<_> = (0..SIDE * SIDE).flat_map(|index| square(index % SIDE, index / SIDE)).collect();

    let device = Device::auto()?;
    let corners = DeviceVec::from_slice(&device, &triangles)?;
    let mut sorted = corners.try_clone()?;
    kernels::sort_vertices(&mut sorted)?;
    let vertices = kernels::distinct(&sorted)?;
    let indices = kernels::locate(&vertices, &corners)?;
    println!("{} corners share {} vertices on {device}", corners.len(), vertices.len());

    let vertices = vertices.to_vec()?;
    assert_eq!(vertices.len(), usize::from(SIDE + 1).pow(2));
    assert_eq!(Vec::from_iter(indices.to_vec()?.into_iter().map(|index| vertices[index as usize])), triangles);
    Ok(())
}
