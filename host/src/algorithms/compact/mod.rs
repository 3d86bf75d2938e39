//! Stream compaction: filters and partitions.

pub mod cpu;
mod methods;
mod one_pass;
mod plan;
mod shipped;
