//! Histograms.

mod cpu;
mod methods;
mod plan;
mod shipped;
mod tuning;
