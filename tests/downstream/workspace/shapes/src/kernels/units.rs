pub const PER_METRE: f32 = 1.0;
