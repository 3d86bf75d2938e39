//! Joins on equal keys. They are made of a map, a sort and plain pipelines, and have no kernel of their own.

mod matches;
mod methods;
mod shipped;
