//! Histograms.

mod methods;
mod plan;
mod shipped;
mod tuning;
