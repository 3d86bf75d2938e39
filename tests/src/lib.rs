//! One test suite for all of devvec's back ends
