//! Tells when the host may run a loop's body ahead of the device, which may already have stopped the loop.
//!
//! The device skips the rounds after that, but the host cannot take back what the body did to its own variables, such as swapping
//! two vectors. If the body's calls repeat with some period, though, then running it on to a whole number of periods leaves
//! every vector that it uses where the last real round left it.

/// Three vectors that rotate, or two pairs that swap in turn, are still recognised.
const LONGEST_PERIOD: usize = 4;

#[derive(Default)]
pub struct Rhythm {
    /// The footprints of the last few rounds, the latest first.
    recent: Vec<u64>,
    period: Option<usize>,
    /// Whether the body has left a period, so that no other is trusted.
    is_broken: bool,
}

impl Rhythm {
    /// Takes the footprint of the next round, and says whether that repeats an earlier one as it should.
    pub fn follows(&mut self, footprint: Option<u64>) -> bool {
        let found = |footprint| self.recent.iter().position(|&earlier| earlier == footprint).map(|back| back + 1);
        match self.period {
            Some(period) if footprint != Some(self.recent[period - 1]) => (self.period, self.is_broken) = (None, true),
            None if !self.is_broken => self.period = footprint.and_then(found),
            _ => {}
        }
        match footprint {
            Some(footprint) => self.recent.insert(0, footprint),
            None => self.recent.clear(),
        }
        self.recent.truncate(LONGEST_PERIOD);
        self.period.is_some()
    }

    /// How many more rounds undo so many that were too many. The sum is even, for a swap of two things that no call uses.
    pub fn rounds_to_undo(&self, excess: usize) -> Option<usize> {
        let period = if excess == 0 { 1 } else { self.period? };
        Some(excess.next_multiple_of(if period % 2 == 0 { period } else { 2 * period }) - excess)
    }
}
