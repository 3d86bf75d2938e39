//! Radix sort, and the selection of the greatest or least items.

pub(super) mod methods;
mod plan;
mod shipped;
mod sort_by_key;
mod top_k;
mod tuning;
