//! Users' block kernels, which have no built-in form.

mod plan;
