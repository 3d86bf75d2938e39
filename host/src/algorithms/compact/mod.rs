//! Stream compaction: filters and partitions.

pub mod cpu;
mod methods;
mod plan;
mod shipped;
