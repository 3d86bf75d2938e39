pub const NUMBER: u32 = 7_004_001;
