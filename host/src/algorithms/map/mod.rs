//! The steps that treat each item by itself. They have no built-in form.

pub mod plan;
