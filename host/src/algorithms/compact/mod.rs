//! Stream compaction: filters and partitions.

pub mod cpu;
mod cpu_filter;
mod methods;
pub mod one_pass;
mod plan;
mod shipped;
mod tuning;
