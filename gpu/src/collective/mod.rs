//! What threads do together. Operands are `Option`s, so that no operator needs an identity or ever sees padding.

pub mod block;
pub mod heads;
pub mod merge_path;
pub mod posts;
pub mod scanner;
pub mod stage;
pub mod tree;
pub mod values;
pub mod warp;
