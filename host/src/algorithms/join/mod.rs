//! Joins on equal keys. They are made of a map, a sort, a partition and plain pipelines, and have no kernel of their own.

mod matches;
mod methods;
mod shipped;
mod unique;
